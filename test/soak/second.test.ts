import { soak } from "./shard";

soak(1);
