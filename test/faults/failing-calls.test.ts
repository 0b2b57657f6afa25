import { testEveryWrite } from "./operations";

testEveryWrite("drop reply");
testEveryWrite("answer 599");
testEveryWrite("fail task");
