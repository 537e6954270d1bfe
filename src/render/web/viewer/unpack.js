/* Reads what html_data_write() wrote: base64 of zlib of JSON, a NUL and LEB128 columns. */

/** @typedef {Record<string, Int32Array | Float64Array>} Table */

/** @param {string} base64 */
async function inflate(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) packed[at] = binary.charCodeAt(at);

  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  // A failure reaches the reader as well.
  writer
    .write(packed)
    .then(() => writer.close())
    .catch(() => {});
  return new Uint8Array(await new Response(stream.readable).arrayBuffer());
}

/** Returns where the column ends.
 * @param {Uint8Array} bytes @param {number} at @param {Float64Array} column */
function readWideColumn(bytes, at, column) {
  for (let row = 0; row < column.length; row++) {
    let scale = 1;
    for (; bytes[at] >= 0x80; scale *= 0x80) column[row] += (bytes[at++] - 0x80) * scale;
    column[row] += bytes[at++] * scale;
  }
  return at;
}

/** Likewise for numbers of 31 bits, which are faster both to read and to index arrays with.
 * @param {Uint8Array} bytes @param {number} at @param {Int32Array} column */
function readNarrowColumn(bytes, at, column) {
  for (let row = 0; row < column.length; row++) {
    let byte = bytes[at++];
    let value = byte & 0x7f;
    for (let shift = 7; byte >= 0x80; shift += 7) value |= ((byte = bytes[at++]) & 0x7f) << shift;
    column[row] = value;
  }
  return at;
}

/** @param {string} base64 */
export async function unpack(base64) {
  const bytes = await inflate(base64);
  const headEnd = bytes.indexOf(0);
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headEnd)));
  /** @type {Record<string, Table>} */
  const tables = {};
  let at = headEnd + 1;
  for (const { name, columns, rows, wide } of head.tables) {
    /** @type {Table} */
    const table = (tables[name] = {});
    for (const [index, heading] of columns.split(" ").entries()) {
      if (wide & (1 << index))
        at = readWideColumn(bytes, at, (table[heading] = new Float64Array(rows)));
      else at = readNarrowColumn(bytes, at, (table[heading] = new Int32Array(rows)));
    }
  }
  return { head, tables };
}
