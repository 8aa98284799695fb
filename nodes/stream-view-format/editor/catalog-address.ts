import type { Form } from '../../lib/editor';
import { DEFAULT_NAMESPACE, type NodeOptions } from '../options';

/** Returns the address of the selected catalog or, if none is selected, of the default namespace. */
export function getCatalogAddress({ values }: Form<NodeOptions>): {
  path: string;
  listener: string | undefined;
} {
  let catalog = values.catalog ? RED.nodes.node(values.catalog) : undefined;
  RED.nodes.eachConfig((node) => {
    if (node.type === 'stream-catalog' && (node.namespace || DEFAULT_NAMESPACE) === DEFAULT_NAMESPACE)
      catalog ??= node;
  });
  const namespace = (catalog?.namespace as string | undefined) || DEFAULT_NAMESPACE;
  return { path: `/v3/namespaces/${namespace}`, listener: catalog?.listener as string | undefined };
}
