// node trace_processor.cjs UI_FOLDER TRACE SQL...: prints the rows of each query, as JSON.
// It runs the trace processor of Perfetto's UI, which expects a web worker and speaks protobuf.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

// Compiling all of it well takes longer than a small trace does.
require("node:v8").setFlagsFromString(
  "--no-wasm-tier-up --no-wasm-dynamic-tiering --wasm-lazy-compilation",
);

const [folder, trace, ...queries] = process.argv.slice(2);

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const bytesField = (id, bytes) =>
  Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);

function readVarint(bytes, cursor) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    const byte = bytes[cursor.at++];
    value |= BigInt(byte & 127) << shift;
    if (byte < 128) return BigInt.asIntN(64, value);
  }
}

// Every value of one field. The messages here have only varints and byte strings.
function fields(bytes, wanted) {
  const found = [];
  for (const cursor = { at: 0 }; cursor.at < bytes.length; ) {
    const tag = Number(readVarint(bytes, cursor));
    let value = readVarint(bytes, cursor);
    if (tag % 8 === 2) value = bytes.subarray(cursor.at, (cursor.at += Number(value)));
    if (tag >> 3 === wanted) found.push(value);
  }
  return found;
}

// As JSON texts, so that 64-bit integers stay exact.
function cellsOf(batch) {
  const [types, integers, doubles, strings] = [1, 2, 3, 5].map((id) =>
    Buffer.concat(fields(batch, id)),
  );
  const texts = strings.toString().split("\0").values();
  const cursor = { at: 0 };
  let double = 0;
  const readers = {
    1: () => "null",
    2: () => String(readVarint(integers, cursor)),
    3: () => String(doubles.readDoubleLE(8 * double++)),
    4: () => JSON.stringify(texts.next().value),
  };
  return [...types].map((type) => readers[type]());
}

async function connect() {
  const wasm = fs.readFileSync(path.join(folder, "trace_processor.wasm"));
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  globalThis.self = { location: { href: "" } };
  globalThis.importScripts = () => {};
  globalThis.XMLHttpRequest = class {
    response = wasm;
    open() {}
    send() {}
  };
  vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
  await new Promise(setImmediate); // it finishes its start in a promise
  globalThis.self.onmessage({ data: port });
  return (method, argument = Buffer.alloc(0)) => {
    port.onmessage({ data: bytesField(1, Buffer.concat([Buffer.from([16, method]), argument])) });
    return fields(Buffer.concat(replies.splice(0)), 1);
  };
}

function failOn(errors) {
  if (errors.some((error) => error.length)) throw new Error(errors.join());
}

function query(call, sql) {
  const replies = call(3, bytesField(103, bytesField(1, Buffer.from(sql))));
  const results = replies.flatMap((reply) => fields(reply, 203));
  failOn(results.flatMap((result) => fields(result, 2)));
  const width = fields(results[0], 1).length;
  const cells = results.flatMap((result) => fields(result, 3)).flatMap(cellsOf);
  const rows = [];
  for (let at = 0; at < cells.length; at += width) rows.push(`[${cells.slice(at, at + width)}]`);
  return `[${rows}]`;
}

connect().then((call) => {
  const [appended] = call(1, bytesField(101, fs.readFileSync(trace)));
  failOn(fields(appended, 201).flatMap((result) => fields(result, 2)));
  call(2);
  console.log(`[${queries.map((sql) => query(call, sql))}]`);
});
