// vcsim forgets a customization at the next start. vCenter posts events as the guest works through it.
import type { Guests } from "./guests";
import type { Node } from "./xml";

interface Event {
  $type: string;
  key: number;
  fullFormattedMessage?: string;
  logLocation?: string;
}

export class Events {
  readonly #posted = new Map<string, Event[]>();
  /** By VM: the types of the events that are yet to come. */
  readonly #coming = new Map<string, (string | undefined)[]>();
  readonly #pending = new Set<string>();
  #count = 0;

  constructor(private readonly guests: Guests) {}

  customized(vm: Node) {
    this.#pending.add(vm.text);
  }

  started(vm: Node, name: string) {
    const { hasTools, customization = "CustomizationSucceeded" } = this.guests.of(name);
    if (this.#pending.delete(vm.text) && hasTools)
      this.#coming.set(vm.text, [undefined, "CustomizationStartedEvent", undefined, customization]);
  }

  isCustomizing(vm: Node) {
    return Boolean(this.#coming.get(vm.text)?.length);
  }

  /** Each question moves the guest on. The newest comes first. */
  query(filter: Node) {
    const vm = filter.get("entity.entity").text;
    const posted = this.#posted.get(vm) ?? [];
    const $type = this.#coming.get(vm)?.shift();
    const failure = { fullFormattedMessage: "Sysprep did not run.", logLocation: "C:/guestcust.log" };
    if ($type) posted.unshift({ $type, key: ++this.#count, ...(/Fail/.test($type) && failure) });
    this.#posted.set(vm, posted);
    return posted.filter((event) => filter.all("eventTypeId").some(({ text }) => text === event.$type));
  }
}
