// Copying and comparing plain data. Pi copies the whole context before every request.
const nativeClone = globalThis.structuredClone;
const DEEPEST = 200;

function copy(value, depth) {
  if (typeof value === "function" || typeof value === "symbol") throw new TypeError("not data");
  if (typeof value !== "object" || value === null) return value;
  if (depth > DEEPEST) throw new RangeError("perhaps a cycle");
  if (Array.isArray(value)) return value.map((each) => copy(each, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return nativeClone(value);
  const twin = { ...value };
  for (const key in twin) {
    if (typeof twin[key] !== "string") twin[key] = copy(twin[key], depth + 1);
  }
  return twin;
}

/** Like `structuredClone`, but the copy shares its strings, so it is quick to make and compare. */
export function clone(value, options) {
  try {
    return options ? nativeClone(value, options) : copy(value, 0);
  } catch {
    return nativeClone(value, options);
  }
}

/** Whether two values would be the same JSON, key order aside. */
export function same(left, right) {
  if (left === right) return true;
  if (typeof left !== "object" || typeof right !== "object" || !left || !right) return false;
  if (Array.isArray(left)) {
    return left.length === right.length && left.every((each, at) => same(each, right[at]));
  }
  for (const key in left) if (!same(left[key], right[key])) return false;
  for (const key in right) if (left[key] === undefined && right[key] !== undefined) return false;
  return true;
}

export const hasFailed = (message) =>
  message.stopReason === "error" || message.stopReason === "aborted";

export const callsOf = (message) => message.content.filter((block) => block.type === "toolCall");
