// Spends a while at the end of each of a few known stacks.
const { Worker, isMainThread } = require("worker_threads");
const { pbkdf2Sync } = require("crypto");
const vm = require("vm");

function inlined(x) {
  return Math.sqrt(Math.sqrt(Math.sqrt(x + 2) + 3) / 7 + 5); // inlined
}

function hot(x) {
  for (let i = 0; i < 2000; i++) x = inlined(x); // hot
  return x;
}

function spin() {
  let x = 1.5;
  for (const end = Date.now() + (+process.env.SPIN_MS || 250); Date.now() < end; ) x = hot(x);
  return x;
}

function down(depth) {
  return depth ? down(depth - 1) + 1 : spin();
}

const hooks = {};
hooks.späť = function () {
  spin();
};

class Clock {
  watch() {
    [1].map(() => spin());
  }
}

function derive() {
  for (const end = Date.now() + 200; Date.now() < end; ) pbkdf2Sync("a", "b", 5000, 64, "sha512");
}

function inWorker() {
  spin();
}

function main() {
  spin();
  down(200);
  new Clock().watch();
  derive();
  vm.runInNewContext("callBack()", { callBack: hooks.späť });
  down(1500);
  new Worker(__filename);
}

if (isMainThread) setTimeout(main, 50);
else inWorker();
