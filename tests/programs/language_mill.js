// Spends its CPU time in JavaScript and in OpenSSL, and keeps some memory in buffers and in objects.
const crypto = require("node:crypto");

function grind(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum += Math.sqrt(i) % 3;
  return sum;
}

function seal() {
  return crypto.pbkdf2Sync("flour", "salt", 20000, 32, "sha256");
}

function fillSacks() {
  return Array.from({ length: 32 }, () => Buffer.alloc(1 << 20, 1));
}

function labelSacks() {
  const labels = [];
  for (let i = 0; i < 100000; i++) labels.push({ number: i, weight: i / 3 });
  return labels;
}

function runFor(seconds, work) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < seconds * 1e6; ) work();
}

globalThis.sacks = fillSacks();
globalThis.labels = labelSacks();
runFor(0.7, () => grind(300000));
runFor(0.3, seal);
console.log(process.pid);
