import { createContext, Script } from 'node:vm';
import { GatewayError } from '../../lib/errors';
import { lazy } from '../../lib/lazy';

const getSandbox = lazy(() => ({ script: new Script('work()'), context: createContext() }));

/** Runs `work`, which matches the patterns of `optionName` against client input. Only `vm` can interrupt a match. */
export function matchWithTimeout<T>(timeoutMs: number, optionName: string, work: () => T): T {
  const { script, context } = getSandbox();
  context.work = work;
  try {
    return script.runInContext(context, { timeout: Math.ceil(timeoutMs) }) as T;
  } catch (error) {
    // V8 throws a RangeError when its backtracking stack overflows.
    const isStackOverflow = error instanceof RangeError;
    if (!isStackOverflow && (error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT')
      throw error;
    throw new GatewayError(
      'pattern_timeout',
      `A pattern in ${optionName} takes too long on this notification; use fewer quantifiers.`,
    );
  } finally {
    context.work = undefined;
  }
}
