/** Orion rejects these characters in a subscription's description and URL, and most of them in its headers. */
export const FORBIDDEN_IN_ORION = /[<>"'=;()]/;

/** Percent-encodes `text`, including the forbidden characters. Orion decodes custom headers before sending them. */
export function encodeForOrion(text: string): string {
  return encodeURIComponent(text).replace(
    /['()]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
}
