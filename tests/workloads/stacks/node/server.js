// A web server whose routes each hold up the event loop, or the thread pool, in their own way.
// A comment at the end of a line marks it for the tests.
"use strict";

const childProcess = require("child_process");
const crypto = require("crypto");
const http = require("http");

const cell = new Int32Array(new SharedArrayBuffer(4));
let kept = [];

function waitForStock(milliseconds) {
  return Atomics.wait(cell, 0, 0, milliseconds); // waits
}

function priceBasket(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0; // computes
  return sum;
}

// Fills the young heap several times, and now and then drops what has grown old.
function litter() {
  kept = kept.length > 200000 ? [] : kept;
  for (let i = 0; i < 20000; i++) kept.push({ i, list: new Array(20) });
}

const routes = {
  stock(reply) {
    reply(waitForStock(10)); // stock
  },
  price(reply) {
    reply(priceBasket(20000000)); // price
  },
  login(reply) {
    reply(crypto.pbkdf2Sync("secret", "salt", 50000, 32, "sha256").length); // login
  },
  hash(reply) {
    crypto.pbkdf2("secret", "salt", 50000, 32, "sha256", () => reply(0));
  },
  // So long that jobs come faster than they end, even if the pool leaves the loop little CPU time.
  stretch(reply) {
    crypto.pbkdf2("secret", "salt", 500000, 32, "sha256", () => reply(0));
  },
  // Two closures that die young, and take each other's places. Each has its own way to wait.
  churn(reply) {
    for (let i = 0; i < 10; i++) {
      const first = () => Atomics.wait(cell, 0, 0, 1); // first
      const second = () => childProcess.spawnSync("true"); // second
      (i % 2 ? first : second)();
      litter();
    }
    reply(0);
  },
  health(reply) {
    reply(0);
  },
};

const server = http.createServer(function handle(request, response) {
  routes[request.url.slice(1)]((answer) => response.end(`${answer}`)); // handle
});
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}\ndone`));
