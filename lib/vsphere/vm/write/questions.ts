import { z } from "zod";
import { decodeObject, fields, ignoreFault, list, type VsphereClient } from "../../client";
import { failure } from "../../failure";
import type { Machine } from "../read/machine";

/* A VM can ask a question, and its task then stands still until someone answers. */

const LOCKED_CD = "msg.cdromdisconnect.locked";

const asking = z.object({
  "runtime.question": z
    .object({
      id: z.string(),
      text: z.string().default(""),
      choice: fields({ choiceInfo: list(z.object({ key: z.string(), label: z.string().default("") })) }),
      message: list(z.object({ id: z.string() })),
    })
    .optional(),
});

/** Takes the disc from a guest that holds it, if the task is meant to. Any other question is for a person. */
export async function answerQuestion(
  client: VsphereClient,
  { ref, name }: Machine,
  mayEject = false,
): Promise<void> {
  const question = decodeObject(asking, await client.read(ref, Object.keys(asking.shape)))[
    "runtime.question"
  ];
  if (!question) return;
  const { id, text, choice, message } = question;
  const isAboutCd = text.includes(LOCKED_CD) || message.some((each) => each.id === LOCKED_CD);
  const yes = choice.choiceInfo.find(({ label }) => /yes$/i.test(label));
  if (!mayEject || !isAboutCd || !yes) {
    const summary = `${name} waits for an answer to this question: ${text.trim().replace(/\s+/g, " ")}`;
    throw failure("vm-question", summary, "Answer it in vSphere, then run the command again.");
  }
  const args = { questionId: id, answerChoice: yes.key };
  // Someone else may have been quicker.
  await client
    .call({ method: "AnswerVM", target: ref, args })
    .catch(ignoreFault("ConcurrentAccess"))
    .catch(ignoreFault("InvalidArgument"));
}
