import { getErrorMessage } from '../../../nodes/lib/errors';
import { validateName } from '../../../nodes/stream-view-format/names';
import { RestClient } from '../../client';
import { printResult } from '../../output';
import { createUsageError } from './arguments';

/** The REST client of one stream catalog. Names are validated before they become part of a URL. */
export class CatalogClient extends RestClient {
  getNamespacePath(resource: string): string {
    return `/v3/namespaces/${validateNameArgument('namespace', this.options.namespace)}/${resource}`;
  }

  getStreamPath(stream: string, resource?: string): string {
    return this.getNamespacePath(
      `streams/${validateNameArgument('stream', stream)}${resource ? `/${resource}` : ''}`,
    );
  }

  getViewPath(stream: string, view: string): string {
    return this.getStreamPath(stream, `views/${validateNameArgument('view', view)}`);
  }

  printSuccess(message: string, details: object = {}): void {
    printResult(this.options, { ok: true, ...details }, () => message);
  }
}

function validateNameArgument(...args: Parameters<typeof validateName>): string {
  try {
    return validateName(...args);
  } catch (error) {
    throw createUsageError(getErrorMessage(error));
  }
}
