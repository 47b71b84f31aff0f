// A scene's Node.js pod. Its objects live long enough to be promoted, so the heap is a sawtooth.
process.on('SIGTERM', () => {
  console.log('term');
  process.exit(0);
});
const recent = new Array(300);
let next = 0;
setInterval(() => {
  for (let i = 0; i < 20; i++) recent[next++ % recent.length] = new Array(8192).fill(next);
}, 50);
// The heap reaches its working size first.
setTimeout(() => console.log('ready'), 1000);
