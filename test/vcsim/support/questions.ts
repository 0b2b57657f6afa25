// A VM that asks a question holds its task up until the answer comes.
import type { Guests } from "./guests";
import type { Machines } from "./machines";
import { type Node, node, Refusal } from "./xml";

const CHOICES = [
  { key: "0", label: "button.yes", summary: "Yes" },
  { key: "1", label: "button.no", summary: "No" },
];

/** Reads of the task after which vSphere gives up. */
const PATIENCE = 20;

/** What this task makes its VM ask, if anything. */
export async function questionFor(
  request: Node,
  machines: Machines,
  guests: Guests,
): Promise<[id: string, text: string] | undefined> {
  const isOfCd =
    request.name === "ReconfigVM_Task" && request.walk().some(({ type }) => type === "VirtualCdrom");
  if (!isOfCd && request.name !== "PowerOnVM_Task") return undefined;
  const { config, isOn } = await machines.hardwareOf(request.get("_this"));
  const { locksCd, asksAtStart } = guests.of(config.get("name").text);
  if (!isOfCd) return asksAtStart ? ["msg.uuid.altered", asksAtStart] : undefined;
  return locksCd && isOn
    ? ["msg.cdromdisconnect.locked", "The guest has locked the CD-ROM door."]
    : undefined;
}

export class Questions {
  readonly #open = new Map<
    string,
    { id: string; text: string; reads: number; end: (isYes: boolean) => void }
  >();

  async ask(vm: Node, id: string, text: string) {
    const isYes = await new Promise((end) => this.#open.set(vm.text, { id, text, reads: 0, end }));
    this.#open.delete(vm.text);
    if (!isYes) throw new Refusal("GenericVmConfigFault", "Connection control operation failed for disk");
  }

  of(vm: Node) {
    const { id, text } = this.#open.get(vm.text) ?? {};
    const question = { id: "17", text, choice: { choiceInfo: CHOICES, defaultIndex: 1 }, message: { id } };
    return id === undefined ? undefined : node("val", { $type: "VirtualMachineQuestionInfo", ...question });
  }

  answer(request: Node) {
    const open = this.#open.get(request.get("_this").text);
    if (!open || request.value("questionId") !== "17") throw new Refusal("InvalidArgument");
    open.end(request.value("answerChoice") === "0");
  }

  timePasses(vm: string) {
    const open = this.#open.get(vm);
    if (open && ++open.reads > PATIENCE) open.end(false);
  }
}
