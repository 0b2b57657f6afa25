import { setImmediate as nextTurn } from "node:timers/promises";
import { startSimulator, type Guest, type Simulator } from "../../../lib/simulator";
import { encode, encodeUpload, send, taskPath, tokenHeader, type Json } from "./http";
import { ManualClock } from "./manual-clock";
import { isOfCluster, worldOf, type Recording, type Step } from "./recording";
import { comparable, firmPartOf, Masker } from "./volatile";
import { RECORDED_ORIGIN, startWebServer } from "./web-server";

interface Outcome {
  label: string;
  answer: unknown;
  task?: string;
  meanwhile?: object;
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

/** On the cluster, a task in the background outlasted the steps up to the next wait. */
const BACKGROUND_MS = 8000;

/** Here Proxmox respells an empty value in the file, which moves the digest and shows nowhere else. */
const DIGEST_MOVES_UNSEEN = [
  "balloon",
  "cloudinit-sshkeys",
  "description",
  "empty-and-conflicting-updates",
  "volume-reassign",
];

/** A read straight after a create races with its task, and shows who won. */
const showsNewContainer = (step?: Step) =>
  step?.path.includes("/lxc/") === true && step.body?.data?.lock === "create";

class Replay {
  private readonly recorded: Masker;
  private readonly simulated: Masker;
  private readonly bodies: Json[] = [];
  private readonly tokens = new Map<string, string>();
  private releaseHa: () => void;
  private isSlow = false;
  private login = { ticket: "", CSRFPreventionToken: "" };

  constructor(
    private readonly simulator: Simulator,
    private readonly clock: ManualClock,
    private readonly recording: Recording,
    private readonly webOrigin: string,
  ) {
    const { name } = recording;
    // Between two steps the HA manager is taken not to have run.
    this.releaseHa = simulator.controls.holdHa();
    this.recorded = new Masker(!DIGEST_MOVES_UNSEEN.includes(name));
    this.simulated = new Masker(!DIGEST_MOVES_UNSEEN.includes(name));
    this.tokens.set("root-token", simulator.controls.addToken("root@pam!ci"));
    simulator.controls.refreshStatistics();
    // A request that waits for a lock gets its answer only once time has passed.
    simulator.controls.intercept(() => {
      if (this.isSlow) return { type: "slow-task", ms: BACKGROUND_MS };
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
  async run() {
    const { steps, given } = this.recording;
    const recorded: Outcome[] = [];
    const simulated: Outcome[] = [];
    for (const [index, step] of steps.entries()) {
      const { method, path, status, reason, body, task } = step;
      const label = `${index}: ${method} ${path}`;
      const meanwhile = await this.wait(step);
      this.simulator.controls.setContactNode(step.via ?? given.nodes[0]);
      this.isSlow =
        Boolean(step.background) && (isOfCluster(this.recording) || showsNewContainer(steps[index + 1]));
      const answer = await send(this.simulator, await this.requestOf(step));
      this.isSlow = false;
      this.bodies.push(answer.body);
      recorded.push({
        label,
        answer: this.recorded.mask(comparable(this.recording, step, { status, reason, body })),
        task: task?.exitstatus,
        meanwhile: step.meanwhile && firmPartOf(step.meanwhile),
      });
      simulated.push({
        label,
        answer: this.simulated.mask(comparable(this.recording, step, this.takeSecrets(answer))),
        task: task && !step.background ? await this.exitStatus(answer.body.data) : undefined,
        meanwhile,
      });
    }
    for (const [index, { background }] of steps.entries()) {
      if (background) simulated[index].task = await this.exitStatus(this.bodies[index].data);
    }
    return { recorded, simulated };
  }

  /** Returns what HA did meanwhile, if the recording says what it did there. */
  private async wait({ event, waitFor, meanwhile }: Step) {
    const { controls } = this.simulator;
    const [node, happening] = event?.split(" ") ?? [];
    if (happening === "down") controls.crashNode(node);
    if (happening === "up") controls.setNodeOnline(node, true);
    await this.clock.advance(STEP_MS);

    const earlier = meanwhile && new Set((await this.read("/cluster/tasks")).map(({ upid }) => upid));
    if (waitFor === "ha") this.releaseHa();
    if (waitFor && waitFor !== "statistics") await this.clock.runAll();
    if (waitFor === "ha") this.releaseHa = controls.holdHa();
    // Each of these waits is longer than the statistics daemon's ten seconds.
    if (["statistics", "membership", "ha"].includes(waitFor ?? "")) controls.refreshStatistics();
    for (const { vmid, config } of controls.survey().guests.filter(({ kind }) => kind === "vm")) {
      controls.setGuest(vmid, config.ide2?.includes("tiny-linux.iso") ? TINY_LINUX : NO_OS);
    }
    return meanwhile && this.haWork(Object.keys(meanwhile.states), earlier);
  }

  private async haWork(sids: string[], earlier = new Set()) {
    const rows = await this.read("/cluster/ha/status/current");
    const stateOf = (sid: string) =>
      rows.filter((row) => row.sid === sid).map(({ state, node }) => `${state}@${node}`);
    const tasks = (await this.read("/cluster/tasks"))
      .filter(({ upid }) => !earlier.has(upid))
      .map(({ type, id, node, user, status }) => ({ type, id, node, user, exitstatus: status }));
    return firmPartOf({
      states: Object.fromEntries(sids.map((sid) => [sid, ["absent", ...stateOf(sid)]])),
      tasks,
    });
  }

  private async read(path: string): Promise<Json[]> {
    const headers = tokenHeader(this.simulator.apiToken);
    return (await send(this.simulator, { method: "GET", path, headers })).body.data;
  }

  private async exitStatus(upid: string) {
    for (;;) {
      const { body } = await send(this.simulator, {
        method: "GET",
        path: `${taskPath(upid)}/status`,
        headers: tokenHeader(this.simulator.apiToken),
      });
      if (body.data?.status !== "running") return body.data?.exitstatus;
      // A download waits for the web server, and not for the clock.
      if (body.data.type !== "download" && !(await this.clock.fireNext())) return undefined;
    }
  }

  private async requestOf(step: Step) {
    const swaps = [
      ["<password>", this.simulator.rootPassword],
      [RECORDED_ORIGIN, this.webOrigin],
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
    const params = JSON.parse(swap(JSON.stringify(step.params)));
    const request = step.upload
      ? await encodeUpload(step.path, params, step.upload.filename, Buffer.alloc(step.upload.size))
      : encode(step.method, swap(step.path), params, step.encoding);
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

export async function replay(recording: Recording) {
  const clock = new ManualClock();
  const web = await startWebServer();
  const simulator = await startSimulator({
    clock,
    timeScale: 1,
    statisticsMs: Infinity,
    world: worldOf(recording, web.origin),
  });
  try {
    return await new Replay(simulator, clock, recording, web.origin).run();
  } finally {
    await simulator.close();
    web.close();
  }
}
