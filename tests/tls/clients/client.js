// client.js MODE FILE HOST...: posts the file to the hosts, eight at a time, and prints the responses.
const fs = require("fs");
const https = require("https");

const [mode, file, ...hosts] = process.argv.slice(2);
const body = fs.readFileSync(file);
const headers = { connection: "close" };

const modes = {
  async fetch(host) {
    const response = await fetch(`https://${host}/`, { method: "POST", body, headers });
    return Buffer.from(await response.arrayBuffer());
  },
  async https(host) {
    const response = await new Promise((resolve) => {
      const request = https.request({ host, method: "POST", headers }, resolve);
      for (let at = 0; at < body.length; at += 30000) request.write(body.subarray(at, at + 30000));
      request.end();
    });
    return Buffer.concat(await response.toArray());
  },
};

async function work() {
  while (hosts.length) process.stdout.write(await modes[mode](hosts.pop()));
}

for (let i = 0; i < 8; i++) work();
