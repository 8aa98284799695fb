/**
 * Whether `path` has a segment `.` or `..`. URL parsers resolve such a segment even when it is percent-encoded,
 * so the request would address a parent resource.
 */
export function hasDotSegment(path: string): boolean {
  return /^[^?]*\/(?:\.|%2e){1,2}(?:[/?]|$)/i.test(path);
}
