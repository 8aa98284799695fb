import { defineConfig } from 'vitest/config';

const SLOW = ['browser', 'services', 'faults'];

const createProject = (name, include, exclude, timeout) => ({
  test: {
    name,
    include: [include],
    exclude,
    testTimeout: timeout,
    hookTimeout: timeout,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      createProject(
        'quick',
        'test/**/*.test.ts',
        SLOW.map((name) => `test/${name}/**`),
        90_000,
      ),
      ...SLOW.map((name) => createProject(name, `test/${name}/**/*.test.ts`, [], 1_800_000)),
    ],
  },
});
