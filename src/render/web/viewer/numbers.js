/* Small helpers for arrays of numbers. */

/** @param {number} count */
export function indexes(count) {
  return Array.from({ length: count }, (_, index) => index);
}

/** @param {Iterable<number>} numbers */
export function sum(numbers) {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @template Key @param {Map<Key, number>} totals @param {Key} key @param {number} amount */
export function addTo(totals, key, amount) {
  totals.set(key, (totals.get(key) ?? 0) + amount);
}

/** @template Key @param {Map<Key, number>} totals */
export function largestFirst(totals) {
  return [...totals].sort((a, b) => b[1] - a[1]);
}
