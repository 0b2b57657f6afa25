# The mutants that no test kills, by file, each with why it cannot erase more. `npm run test:mutation` prints their
# names, and fails on a survivor that is not here and on an entry that no longer survives.

lib/kinds/guest/gate/identified.ts:
  - why: Equivalent. These narrow a type, and the callers or the matching have already seen to them.
    mutants:
      - "isBlank: spare !== undefined -> true"
      - "unprovenOldBootDisk: !record.replaced -> false"
  - why: Only refuses more, for a copy into an empty slot of a VM that the lock does not know.
    mutants:
      - "unidentifiedOccupant: replaced -> true"

lib/kinds/guest/gate/last.ts:
  - why: Equivalent. It narrows a type, and erasesOldBootDisk asks the same.
    mutants:
      - 'prematurity: step.type !== "erase-disk" -> false'

lib/kinds/guest/match.ts:
  - why: Equivalent. Only its truth is read, and undefined is as false.
    mutants:
      - "matchRecord: false -> undefined"
      - "matchRecord: false -> undefined (2)"
      - "wasRenamed: false -> undefined"
      - "wasRenamed: false -> undefined (2)"
      - "matchRecord: record.moving?.includes(disk.slot) ?? false -> record.moving?.includes(disk.slot)"
  - why: Equivalent. It narrows a type, and no disk is paired with undefined.
    mutants:
      - "matchRecord: replaced -> true (2)"

lib/kinds/guest/evidence.ts:
  - why: Equivalent. Sizes that are not the same are both known, and unequal.
    mutants:
      - "isSmaller: (found.sizeBytes ?? 0) < (known.sizeBytes ?? 0) -> (found.sizeBytes ?? 0) <= (known.sizeBytes ?? 0)"
      - "isSmaller: found.sizeBytes ?? 0 -> found.sizeBytes"
      - "isSmaller: known.sizeBytes ?? 0 -> known.sizeBytes"

lib/kinds/guest/holdings.ts:
  - why: Equivalent. It narrows a type, and only a disk can be owned.
    mutants:
      - "holdingsOf: matches.inherited.filter(isDisk) -> matches.inherited"

lib/kinds/guest/terms.ts:
  - why: Equivalent. Nothing reads the device of a step without a name, or the values of bookkeeping.
    mutants:
      - 'termsOf: "name" in step -> true'
      - 'termsOf: "" -> "mutant"'
      - "termsOf: values: step -> (removed) (7)"
  - why: Equivalent. Both plans get the same other word.
    mutants:
      - 'termsOf: "create" -> "mutant" (2)'
      - 'termsOf: "destroy" -> "mutant" (2)'

lib/engine/approval.ts:
  - why: Equivalent. Both plans get the same other order of keys.
    mutants:
      - "inOrder: a < b -> (a) <= (b)"
      - "inOrder: a < b -> (a) >= (b)"
      - "inOrder: Array.isArray(value) -> false (2)"
  - why: Equivalent. These narrow a type. A VM with changes is in the plan, changes are a list, and no step holds null.
    mutants:
      - "differences: was -> true"
      - "inOrder: Array.isArray(value) -> true"
      - "inOrder: value === null -> false"
  - why: Ignores the order of other lists too, such as a record's reasons. The list of what is erased is sorted anyway.
    mutants:
      - 'inOrder: name === "changes" && Array.isArray(value) -> (name === "changes") || (Array.isArray(value))'
      - 'inOrder: name === "changes" -> true'

lib/slots/incarnation.ts:
  - why: Equivalent. The line before has ruled out that the two are equal.
    mutants:
      - "declaredIncarnations: minted > latest -> (minted) >= (latest)"
