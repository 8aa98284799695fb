/** Sends a request that must succeed, and resolves to its JSON body. A number keeps its exact spelling. */
export async function requestJson(red, path, options?) {
  const { status, text } = await red.request(path, options);
  if (status >= 300) throw new Error(`${path} returned ${status}: ${text}`);
  if (text === '') return null;
  return JSON.parse(text, (_key, value, { source }: any = {}) =>
    typeof value === 'number' && String(value) !== source ? `number ${source}` : value,
  );
}

/** `expect.poll` is not available to generate.ts. */
export async function waitUntil(description, condition) {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Timed out waiting until ${description}.`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
