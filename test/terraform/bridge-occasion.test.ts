import { expect, test } from "vitest";
import { findOccasion } from "../../lib/cli/bridge/caller";
import { occasionOf } from "../../lib/cli/bridge/occasion";

const CASES = {
  destroy: [
    "terraform destroy",
    "/opt/bin/terraform_1.9.8 -chdir=apply destroy -auto-approve -input=false -parallelism 3 -no-color",
    "C:\\tools\\tofu.exe apply --destroy=T",
    "terraform apply -destroy=false -destroy",
    "terraform destroy -var note=-target=x -var=-target=y -var-file apply -backup -",
  ],
  targeted: [
    ...["target", "exclude", "target-file", "exclude-file"].flatMap((flag) => [
      `tofu destroy -${flag}=x`,
      `tofu destroy -auto-approve --${flag} x`,
      `tofu -chdir=destroy apply --${flag}=x -destroy`,
    ]),
    "terraform destroy -var a=b -target x",
  ],
  replacement: [
    "terraform apply",
    "terraform apply -destroy -destroy=0 -replace=x",
    "terraform apply -var -destroy -replace x",
    "terraform apply -var-file destroy -target=x -replace=x -some-new-flag",
  ],
  "saved-plan": [
    "terraform apply destroy",
    "terraform apply -destroy plan.out",
    "terraform apply -replace=x plan.out",
    "terraform apply -- -destroy",
  ],
  unreadable: [
    "",
    "terraform",
    "terraform test",
    "bash destroy",
    "terraformer destroy",
    "sh terraform destroy",
    "terraform destroy -some-new-flag",
    "terraform destroy -destroy=false",
    "terraform destroy -replace=x",
    "terraform destroy operand -target=x",
    "terraform destroy -state -no-color -backup -target=x",
  ],
};

test.each(Object.entries(CASES).flatMap(([occasion, lines]) => lines.map((line) => [line, occasion])))(
  "`%s` is %s",
  (line, occasion) => expect(occasionOf(line.split(" "))).toBe(occasion),
);

test.each([
  ["destroy", { TF_CLI_ARGS: "-target=x" }, "targeted"],
  ["destroy", { TF_CLI_ARGS_destroy: `-no-color\n'-tar'"get" x` }, "targeted"],
  ["destroy", { TF_CLI_ARGS_destroy: "\\-target=x" }, "targeted"],
  ["apply -destroy", { TF_CLI_ARGS_apply: "-target=x" }, "targeted"],
  ["destroy", { TF_CLI_ARGS_apply: "-target=x", TF_CLI_ARGS: "" }, "destroy"],
  ["destroy", { TF_CLI_ARGS: `-var 'a=b -target=x' -var "c=\\" -target=x" -var d=\\ -target` }, "destroy"],
  ["apply", { TF_CLI_ARGS_apply: "-destroy" }, "destroy"],
  ["apply -destroy=false", { TF_CLI_ARGS: "-destroy" }, "replacement"],
  ["apply", { TF_CLI_ARGS_apply: "-destroy", TF_CLI_ARGS: "-destroy=false" }, "replacement"],
  ["apply -destroy", { TF_CLI_ARGS_apply: "-var" }, "replacement"],
  ["destroy", { TF_CLI_ARGS: "-var 'open" }, "unreadable"],
  ["apply -replace=x", { TF_CLI_ARGS: "-no-color; -destroy" }, "unreadable"],
])("`terraform %s` with %j is %s", (line, env, occasion) =>
  expect(occasionOf(["terraform", ...line.split(" ")], env)).toBe(occasion),
);

test("where arguments fall apart at spaces, a -destroy that may be part of a value does not count", () => {
  const fromPs = (line: string) => occasionOf(line.split(" "), {}, false);
  expect(fromPs("terraform apply -var note=no -destroy")).toBe("unreadable");
  expect(fromPs("terraform apply -destroy -var a=b")).toBe("destroy");
  expect(fromPs("terraform destroy -var a=b")).toBe("destroy");
});

test("a process that is not there is unreadable", () => {
  expect(findOccasion({}, 2 ** 30)).toBe("unreadable");
  expect(findOccasion({}, 0)).toBe("unreadable");
});
