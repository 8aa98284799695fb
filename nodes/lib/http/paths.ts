import { GatewayError } from '../errors';

/** Converts a user-supplied name or path to a route path `/a/b` in which no character is a pattern. */
export function escapeRoutePath(text: string): string {
  const segments = text.split('/').filter((segment) => segment !== '');
  if (
    segments.length === 0 ||
    /[*?#%\\\p{Cc}]/u.test(text) ||
    segments.some((segment) => /^\.\.?$/.test(segment))
  ) {
    throw new GatewayError(
      'invalid_input',
      `"${text}" cannot be part of a URL; give a name without * ? # % \\ or dot segments.`,
    );
  }
  return `/${segments.join('/').replaceAll(':', '::')}`;
}

const EDITOR_SEGMENTS = new Set(
  `auth comms context datagate debug diagnostics favicon.ico flow flows icons inject library locales nodes
   plugins projects red resources settings theme types vendor`.split(/\s+/),
);

/** Whether the editor or the admin API at `adminRoot` would handle `path` first. */
export function isEditorPath(path: string, adminRoot: string): boolean {
  const lowerCasePath = path.toLowerCase();
  if (!lowerCasePath.startsWith(`${adminRoot.toLowerCase()}/`)) return false;
  const [firstSegment = ''] = lowerCasePath.slice(adminRoot.length + 1).split('/');
  return EDITOR_SEGMENTS.has(firstSegment);
}
