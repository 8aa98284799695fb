import type { GatewayError } from '../../lib/errors';
import { HTTP_STATUS_BY_CODE } from '../../lib/http/error-status';
import type { RequestContext } from '../../lib/http/request-context';
import type { Fields } from '../../lib/json/objects';

const UNAUTHORIZED_REPORT_INTERVAL_MS = 60_000;
/** Other headers are omitted, because they can contain credentials. */
const REPORTED_HEADERS = [
  'fiware-service',
  'fiware-servicepath',
  'fiware-service-path',
  'fiware-correlator',
  'correlation-id',
  'ngsild-tenant',
];

export interface RejectionCallbacks {
  countRejection(reason: string): void;
  reportError(error: GatewayError, msg: Fields): void;
}

/** Reports each rejected notification to the flow: brokers do not retry, so its data would otherwise be lost. */
export class RejectionReporter {
  readonly #bodies = new WeakMap<RequestContext, Buffer>();
  #lastUnauthorizedReportTime = -Infinity;

  constructor(private readonly callbacks: RejectionCallbacks) {}

  /** Includes `body` in the Catch message if the request is rejected. */
  attachBody(context: RequestContext, body: Buffer): void {
    this.#bodies.set(context, body);
  }

  reportRejection(error: GatewayError, context: RequestContext, isAuthorized: boolean): void {
    this.callbacks.countRejection(error.message);
    if (!isAuthorized) {
      if (performance.now() - this.#lastUnauthorizedReportTime < UNAUTHORIZED_REPORT_INTERVAL_MS) return;
      this.#lastUnauthorizedReportTime = performance.now();
    }
    const headerNames = REPORTED_HEADERS.filter((name) => context.getHeader(name) !== undefined);
    const headers = Object.fromEntries(headerNames.map((name) => [name, context.getHeader(name)]));
    const payload = this.#bodies.get(context)?.toString();
    this.callbacks.reportError(error, {
      payload,
      statusCode: HTTP_STATUS_BY_CODE[error.code],
      ngsi: { headers },
    });
  }
}
