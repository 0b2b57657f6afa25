import { soak } from "./shard";

soak(0);
