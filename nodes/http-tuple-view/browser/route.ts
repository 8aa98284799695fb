/** The page state in the URL fragment, so that it can be shared as a link. */
export interface ViewerRoute {
  /** A tuples path from `/ports/info`. */
  view: string | undefined;
  /** One value per key; an empty string matches any. */
  partition: string[];
}

export function getCurrentRoute(): ViewerRoute {
  const params = new URLSearchParams(location.hash.slice(1));
  return { view: params.get('view') ?? undefined, partition: params.getAll('partition') };
}

export function formatLink(view: string, partition: string[] = []): string {
  const filter = partition.some(Boolean) ? partition : [];
  return `#view=${[view, ...filter].map(encodeURIComponent).join('&partition=')}`;
}
