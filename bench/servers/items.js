// A web server that prints its port. Given that port, its load: it prints a count for each line.
"use strict";

const http = require("http");
const readline = require("readline");

const port = process.argv[2];
const agent = new http.Agent({ keepAlive: true });
let answers = 0;

function handle(request, response) {
  const items = Array.from({ length: 200 }, (_, id) => ({ id, name: `item ${id}` }));
  response.end(JSON.stringify(items));
}

function ask() {
  http.get({ host: "127.0.0.1", port, agent }, (response) => {
    response.resume().on("end", () => {
      answers++;
      ask();
    });
  });
}

if (port) {
  for (let i = 0; i < 8; i++) ask();
  readline.createInterface(process.stdin).on("line", () => console.log(`${answers}`));
} else {
  const server = http.createServer(handle);
  server.listen(0, "127.0.0.1", () => console.log(`${server.address().port}`));
}
