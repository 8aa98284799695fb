import type { Fields } from '../json/objects';

/** The table or stream that a storage node writes to. A source keeps a checkpoint for each destination. */
export interface Destination {
  /** Equal for nodes that write to the same data. It is hashed into checkpoints, so its format must not change. */
  key: string;
  /** Sends `msg` on without storing it. Called if the destination has the row and a node downstream does not. */
  forward(msg: Fields): void;
}

/** By Node-RED node. */
export const destinations = new WeakMap<object, Destination>();
