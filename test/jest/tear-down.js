export default function tearDown() {
  return globalThis.endTestRun();
}
