// Waits below the same calls in each of V8's tiers. It needs --allow-natives-syntax to choose them.
"use strict";

const fs = require("fs");

const cell = new Int32Array(new SharedArrayBuffer(4));
// eslint-disable-next-line no-new-func -- a linter cannot parse the natives syntax
const v8 = (name) => new Function("f", `return %${name}(f)`);

class Shelf {
  get größe() {
    const milliseconds = this.milliseconds;
    return Atomics.wait(cell, 0, 0, milliseconds); // inner
  }
}

const shop = {};
shop.count = function (shelf) {
  const wide = shelf.milliseconds + 100000;
  const size = shelf.größe; // middle
  return () => size + wide;
};

function order(milliseconds) {
  const shelf = new Shelf();
  shelf.milliseconds = milliseconds;
  const counted = shop.count(shelf); // outer
  return counted();
}

const all = [order, shop.count, Object.getOwnPropertyDescriptor(Shelf.prototype, "größe").get];
const optimise = (how) => () => {
  all.forEach(v8("PrepareFunctionForOptimization"));
  for (let i = 0; i < 5; i++) order(0);
  v8(how)(order);
};
const tiers = {
  interpreted: () => {},
  baseline: () => all.forEach(v8("CompileBaseline")),
  maglev: optimise("OptimizeMaglevOnNextCall"),
  turbofan: optimise("OptimizeFunctionOnNextCall"),
};

order(0);
tiers[process.argv[2]]();
order(0);
fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(16));
order(100);
fs.writeSync(1, "done\n");
fs.readSync(0, Buffer.alloc(16));
