// What a replay cannot know, counted by kind. external/limitations.py words and judges each kind.
export const limitations = {};

export function note(kind, example = "") {
  limitations[kind] ??= { count: 0, example: String(example) };
  limitations[kind].count++;
}

export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Ends the process, since Pi would catch an exception and go on. */
export function giveUp(reason) {
  console.error(`\n${reason}`);
  process.exit(1);
}
