import { setImmediate as nextTurn } from "node:timers/promises";
import { startSimulator, type Guest, type Simulator } from "../../../lib/simulator";
import { encode, send, taskPath, tokenHeader, type Json } from "./http";
import { ManualClock } from "./manual-clock";
import { Masker } from "./volatile";

interface Step {
  method: string;
  path: string;
  params: object;
  status: number;
  reason: string;
  body: Json;
  task?: { exitstatus: string };
  background?: boolean;
  waitFor?: string;
  auth?: string;
  encoding?: string;
  note?: string;
  uses?: { step: number; pointer: string; value: string }[];
}

interface Outcome {
  label: string;
  answer: unknown;
  task?: string;
}

export interface Recording {
  name: string;
  given: {
    nodes: string[];
    cpus: number;
    storages: { storage: string; type: "dir"; content: string }[];
    volumes: { volid: string; size: number }[];
  };
  steps: Step[];
}

const NO_OS: Guest = { obeysShutdown: false, releasesDevices: false, agent: false };

/** What boots from `tiny-linux.iso`. It sets its own address. */
const TINY_LINUX: Guest = {
  obeysShutdown: true,
  releasesDevices: true,
  agent: true,
  interfaces: [
    {
      name: "eth0",
      "hardware-address": "bc:24:11:00:00:01",
      "ip-addresses": [{ "ip-address": "192.0.2.50", "ip-address-type": "ipv4", prefix: 24 }],
    },
  ],
};

/** About what each request took when it was recorded. */
const STEP_MS = 100;

/** Here Proxmox respells an empty value in the file, which moves the digest and shows nowhere else. */
const DIGEST_MOVES_UNSEEN = ["balloon", "cloudinit-sshkeys", "description", "empty-and-conflicting-updates"];

class Replay {
  private readonly recorded: Masker;
  private readonly simulated: Masker;
  private readonly bodies: Json[] = [];
  private readonly tokens = new Map<string, string>();
  private login = { ticket: "", CSRFPreventionToken: "" };

  constructor(
    private readonly simulator: Simulator,
    private readonly clock: ManualClock,
    name: string,
  ) {
    this.recorded = new Masker(!DIGEST_MOVES_UNSEEN.includes(name));
    this.simulated = new Masker(!DIGEST_MOVES_UNSEEN.includes(name));
    this.tokens.set("root-token", simulator.controls.addToken("root@pam!ci"));
    simulator.controls.refreshStatistics();
    // A request that waits for a lock gets its answer only once time has passed.
    simulator.controls.intercept(() => {
      let executed = false;
      const passTime = async () => {
        await nextTurn();
        if (!executed && (await clock.fireNext())) await passTime();
      };
      void passTime();
      return { type: "after", run: () => (executed = true) };
    });
  }

  /** Returns both sides' account of every step, with the volatile parts masked. */
  async run(steps: Step[]) {
    const recorded: Outcome[] = [];
    const simulated: Outcome[] = [];
    for (const [index, step] of steps.entries()) {
      const { method, path, status, reason, body, task } = step;
      const label = `${index}: ${method} ${path}`;
      await this.wait(step);
      const answer = await send(this.simulator, this.requestOf(step));
      this.bodies.push(answer.body);
      recorded.push({
        label,
        answer: this.recorded.mask(forgetDiskNumbers(step, { status, reason, body })),
        task: task?.exitstatus,
      });
      simulated.push({
        label,
        answer: this.simulated.mask(forgetDiskNumbers(step, this.takeSecrets(answer))),
        task: task && !step.background ? await this.exitStatus(answer.body.data) : undefined,
      });
    }
    for (const [index, { background }] of steps.entries()) {
      if (background) simulated[index].task = await this.exitStatus(this.bodies[index].data);
    }
    return { recorded, simulated };
  }

  private async wait({ waitFor }: Step) {
    const { controls } = this.simulator;
    await this.clock.advance(STEP_MS);
    if (waitFor === "statistics") controls.refreshStatistics();
    else if (waitFor) await this.clock.runAll();
    for (const vmid of controls.vmids()) {
      controls.setGuest(vmid, controls.config(vmid).ide2?.includes("tiny-linux.iso") ? TINY_LINUX : NO_OS);
    }
  }

  private async exitStatus(upid: string) {
    for (;;) {
      const { body } = await send(this.simulator, {
        method: "GET",
        path: `${taskPath(upid)}/status`,
        headers: tokenHeader(this.simulator.apiToken),
      });
      if (body.data?.status !== "running" || !(await this.clock.fireNext())) return body.data?.exitstatus;
    }
  }

  private requestOf(step: Step) {
    const swaps = [
      ["<password>", this.simulator.rootPassword],
      ["<ticket>", this.login.ticket],
    ];
    for (const { step: source, pointer, value } of step.uses ?? []) {
      const ours = pointer
        .split("/")
        .slice(1)
        .reduce((part, name) => part[name], this.bodies[source]);
      swaps.push([value, ours], [escapeFully(value), escapeFully(ours)]);
    }
    const swap = (text: string) =>
      swaps.reduce((result, [theirs, ours]) => result.replaceAll(theirs, ours), text);
    const request = encode(
      step.method,
      swap(step.path),
      JSON.parse(swap(JSON.stringify(step.params))),
      step.encoding,
    );
    return { ...request, headers: { ...request.headers, ...this.credentials(step.auth) } };
  }

  private credentials(auth = ""): Record<string, string> {
    const { apiToken } = this.simulator;
    const [tokenId, secret] = apiToken.split("=");
    const Cookie = `PVEAuthCookie=${encodeURIComponent(this.login.ticket)}`;
    const ticket = { Cookie, CSRFPreventionToken: this.login.CSRFPreventionToken };
    const byLabel: Record<string, Record<string, string>> = {
      none: {},
      "wrong-secret": tokenHeader(`${tokenId}=wrong`),
      "unknown-token": tokenHeader(`iac@pve!unknown=${secret}`),
      "no-secret": tokenHeader(tokenId),
      "bearer-scheme": { Authorization: `Bearer ${apiToken}` },
      ticket,
      "root-ticket": ticket,
      "ticket-without-csrf": { Cookie },
      "ticket-wrong-csrf": { Cookie, CSRFPreventionToken: "wrong" },
      "wrong-ticket": { Cookie: `${Cookie}wrong` },
    };
    return byLabel[auth] ?? tokenHeader(this.tokens.get(auth) ?? apiToken);
  }

  /** Remembers a new token or ticket, and hides it as the recordings do. */
  private takeSecrets(answer: { body: Json }) {
    const data = answer.body?.data;
    if (data?.ticket) {
      this.login = data;
      return {
        ...answer,
        body: { data: { ...data, ticket: "<ticket>", CSRFPreventionToken: "<csrf-token>" } },
      };
    }
    if (!data?.["full-tokenid"]) return answer;
    this.tokens.set(data["full-tokenid"], `${data["full-tokenid"]}=${data.value}`);
    return { ...answer, body: { data: { ...data, value: "<token-secret>" } } };
  }
}

const escapeFully = (text: string) => encodeURIComponent(text).replaceAll("!", "%21");

/** When one update allocates several disks, Proxmox numbers them in random order. */
function forgetDiskNumbers({ note }: Step, answer: object) {
  return note?.includes("which number is volatile")
    ? JSON.parse(JSON.stringify(answer).replace(/disk-\d/g, "disk-N"))
    : answer;
}

export async function replay({ name, given, steps }: Recording) {
  const clock = new ManualClock();
  const simulator = await startSimulator({
    clock,
    timeScale: 1,
    statisticsMs: Infinity,
    world: {
      tokenId: "iac@pve!ci",
      nodes: given.nodes,
      cpus: given.cpus,
      files: given.volumes,
      storages: given.storages.map(({ storage, type, content }) => ({
        id: storage,
        type,
        content: content.split(","),
      })),
      bridges: [
        { name: "vmbr0", cidr: "192.0.2.11/24" },
        { name: "vmbr1", vlanAware: true },
      ],
    },
  });
  try {
    return await new Replay(simulator, clock, name).run(steps);
  } finally {
    await simulator.close();
  }
}
