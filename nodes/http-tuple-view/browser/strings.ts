import { viewer as english } from '../../../locales/en-US/http-tuple-view.json';
import { viewer as spanish } from '../../../locales/es-ES/http-tuple-view.json';

export const LANGUAGE = navigator.language.startsWith('es') ? 'es' : 'en';

const catalog = LANGUAGE === 'es' ? spanish : english;
const numberFormat = new Intl.NumberFormat(LANGUAGE, { maximumFractionDigits: 1 });

export function formatNumber(value: number): string {
  return numberFormat.format(value);
}

export function text(key: keyof typeof english, values: Record<string, string | number> = {}): string {
  return catalog[key].replace(/__(\w+)__/g, (_, name: string) => {
    const value = values[name] ?? '';
    return typeof value === 'number' ? formatNumber(value) : value;
  });
}

export function formatCount(unit: 'tuples' | 'partitions', count: number): string {
  return text(`${unit}_${count === 1 ? 'one' : 'other'}`, { count });
}
