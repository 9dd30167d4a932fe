// client.js MODE FILE HOST...: posts the file to all the hosts at once, and prints the responses.
const fs = require("fs");
const https = require("https");

const [mode, file, ...hosts] = process.argv.slice(2);
const body = fs.readFileSync(file);

const modes = {
  async fetch(host) {
    const response = await fetch(`https://${host}/`, { method: "POST", body });
    return Buffer.from(await response.arrayBuffer());
  },
  async https(host) {
    const response = await new Promise((resolve) => {
      const request = https.request({ host, method: "POST" }, resolve);
      for (let at = 0; at < body.length; at += 30000) request.write(body.subarray(at, at + 30000));
      request.end();
    });
    return Buffer.concat(await response.toArray());
  },
};

Promise.all(hosts.map(modes[mode])).then((responses) => process.stdout.write(Buffer.concat(responses)));
