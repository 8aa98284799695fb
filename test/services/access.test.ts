import { test } from 'vitest';
import { COMMON_PROTECTIONS, expectAccessMatrix, PROTECTIONS } from '../http/access-matrix';

test.each(Object.keys(PROTECTIONS).filter((name) => !COMMON_PROTECTIONS.includes(name)))(
  'with %s, every route authorizes exactly the expected clients',
  expectAccessMatrix,
);
