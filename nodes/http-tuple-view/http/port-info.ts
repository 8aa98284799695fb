/** An element of `/ports/info`. The first four properties are those of IBM Streams. */
export interface PortInfo {
  operatorName: string;
  operatorKind: string;
  portName: string;
  contextPaths: { info: string; tuples: string; events: string; stats: string };
  https: number;
  serverPort: number;
  window: string;
  partitionBy: string[];
  namedPartitionQuery: boolean;
  forceEmpty: boolean;
  tupleCount: number;
  partitionCount: number;
}
