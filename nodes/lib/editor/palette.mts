export const CATEGORY = 'datagate';

/** The color of each palette node. Any other type is a config node. */
export const COLORS: Record<string, string> = {
  'ngsi-listen': '#8fc7dc',
  'http-source': '#a9bfe6',
  'kps-store': '#eabf7f',
  'stream-view-format': '#e5a98f',
  'http-tuple-view': '#9dcfae',
};
