import { testEveryWrite } from "./operations";

testEveryWrite("stop before");
testEveryWrite("stop after");
