// What src/view/web answers. Times are nanoseconds from the recording's start, but for `ts`.

type Span = [from: number, to: number];

interface Task {
  tid: number;
  pid: number;
  from: number;
  to: number;
  kind: "machine" | "thread" | "goroutine";
  name: string;
  process: string;
  /** The times that were kept, if not all were. */
  windows?: Span[];
}

interface Overview {
  program: string;
  overhead: string;
  origin: number;
  requests: string[];
  tasks: Task[];
  losses: string[];
  is_whole: boolean;
}

interface Row {
  kind: "loss" | "request" | "state" | "frame" | "upstream" | "disk" | "mark" | "sample";
  /** The start, end, name and count of each block. */
  blocks: number[];
}

interface Counter {
  title: string;
  unit: string;
  points: [time: number, least: number, most: number][];
}

interface Track {
  tid: number;
  rows: Row[];
  counters: Counter[];
}

interface Timeline {
  from: number;
  to: number;
  tracks: Track[];
  names: string[];
}

interface FunctionRow {
  name: string;
  shown: string;
  total: number;
  self: number;
  calls: number;
  p50?: number;
  p99?: number;
  max?: number;
  /** By the number of bits that a duration has. */
  counts?: number[];
}

interface Flames {
  is_timed: boolean;
  frames: [depth: number, weight: number, calls: number, name: string, marks: string][];
}

interface Instance {
  tid: number;
  from: number;
  dur: number;
}

interface Instances {
  counts?: number[];
  instances: Instance[];
}

/** docs/why.md has the rest. */
interface Explanation {
  tid: number;
  ts: number;
  dur: number;
  evidence?: { waker?: Explanation | { tid: number }; holder?: { tid: number } }[];
}

interface Cause extends Explanation {
  name: string;
  kind: string;
  cause: string;
  text: string;
}

interface Saved {
  overview: Overview;
  functions: FunctionRow[];
  flames: Flames;
  causes: string;
  timelines: (Timeline | null)[];
}
