export interface Status {
  /** Grey, green, blue, yellow and red in the editor. */
  level: 'idle' | 'ok' | 'busy' | 'warning' | 'error';
  text: string;
}

/** Looks a key up in the node's message catalog, and fills its `__name__` placeholders. */
export type Translate = (key: string, values?: Record<string, unknown>) => string;
