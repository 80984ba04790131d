// Recorded time and seeded chance.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

const timers = new Map();
export const { setTimeout: realTimeout } = globalThis;
export const clock = { now: 0 };

export function fixClock() {
  const now = () => clock.now;
  globalThis.Date = new Proxy(Date, {
    construct: (real, given, target) =>
      Reflect.construct(real, given.length ? given : [now()], target),
    apply: (real) => new real(now()).toString(),
    get: (real, key) => (key === "now" ? now : real[key]),
  });
}

/** Ids are the same on every run. `Math.random` follows the seed, so a second run tests luck. */
export function fixChance(seed) {
  const draws = (label) => {
    let count = 0;
    return () => crypto.hash("sha256", `${label} ${count++}`);
  };
  const nextId = draws("id");
  const nextNumber = draws(seed);
  crypto.randomUUID = globalThis.crypto.randomUUID = () =>
    nextId().replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
  Math.random = () => Number.parseInt(nextNumber().slice(0, 13), 16) / 2 ** 52;
  syncBuiltinESMExports();
}

/** A timer also ends when recorded time passes it, as it would have while the user was away. */
export function watchTimers() {
  const { clearTimeout: realClear } = globalThis;
  const watched = (callback, delay, ...given) => {
    const fire = () => {
      globalThis.clearTimeout(timer);
      callback(...given);
    };
    const timer = realTimeout(fire, delay);
    timers.set(timer, { due: clock.now + (delay || 0), fire });
    return timer;
  };
  globalThis.setTimeout = new Proxy(realTimeout, { apply: (_, __, given) => watched(...given) });
  globalThis.clearTimeout = (timer) => {
    timers.delete(timer);
    realClear(timer);
  };
}

/** Ends the timers that are due by then. Returns whether there was one. */
export function fireTimers(until) {
  const due = [...timers].filter(([, each]) => each.due <= until);
  for (const [timer, each] of due.sort((one, other) => one[1].due - other[1].due)) {
    clock.now = Math.max(clock.now, each.due);
    if (timers.has(timer)) each.fire();
  }
  return due.length > 0;
}
