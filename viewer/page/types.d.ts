// What the page's parts hand each other. replies.d.ts has what the server sends.

/** Seconds from the run's start. */
interface Period { from: number; to: number }

/** What the URL holds. With no period and no tail, it is the whole run. */
interface View {
  run: number;
  period: Period | null;
  /** The length of a window that keeps up with a live run, or 0. */
  tail: number;
  filter: string; heat: string; ranks: string; spans: string; rows: number; lanes: number; theme: string;
  /** Of the flame graph. `compare` is another run's place, or "". */
  flame: string; frames: string; search: string; compare: string;
}

/** Back undoes a step, or a glide as a whole. It leaves a setting. */
type Change = "step" | "glide" | "setting";

type Part = "timeline" | "answer" | "flame";

/** What a copy can tell of a window. */
interface Estimate { wall_s: number; cpu_s: Figure; wait_s: Figure; peak_bytes: Figure; wall_time: WallRow[] | null }

interface Reply extends ViewReply { estimate?: Estimate | null }

interface Source {
  isCopy: boolean;
  /** `known` has the version and the listing that the page holds. */
  view(view: View, width: number, parts: Part[], known: { version?: string; listing?: string }): Promise<Reply>;
  job(): Promise<JobReply>;
  /** Waits a while for the end of a live run. */
  last(): Promise<Copy | null>;
}

/** One version of one run. */
interface Shown extends Reply {
  /** The place of its first request among all. */
  serial: number;
  /** The view that each part was made for. */
  views: Partial<Record<Part, View>>;
  width: number;
}

interface PageState {
  view: View;
  source: Source;
  runs: Run[];
  listing?: string;
  shown: Shown | null;
  /** It is shown only while its listing is the page's. */
  job: JobReply;
  /** The flame of the run that this one is compared with. */
  other: { name: string; flame: Flame; isOpened: boolean } | null;
  link: "open" | "slow" | "unreachable" | "refused" | "closed";
  /** Why the link is not open. */
  failure: string;
  wasReplaced: boolean;
}

/** Where a click on a finding or a row leads. */
interface Target { kind?: string; operator: Words; state?: string; on: Words; functions: Named[] | null; ranks?: number[] }

/** What a filter can match. */
interface Who { name: string; title?: Words; command?: Words; operator?: Words; rank?: Figure; ids?: Figure[] }

interface Column<Row> {
  title: string;
  /** What it sorts by. A column in which every row has null or 0 is left out. */
  value(row: Row): string | Figure | undefined;
  text?(value: number): string;
  cell?(row: Row): Node | string;
  /** At first the rows take turns, by the most of each column that has this. */
  ranks?: boolean;
}

/** A function, an operator or a state, as called by its parent. */
interface FlameNode {
  key: string; name: string; parent: FlameNode | null; children: Map<string, FlameNode>;
  frame?: FlameFrame; state?: string;
  seconds: number;
  /** In the run that this is compared with. */
  other: number;
  /** Seconds by line. */
  lines: Map<number, number>;
}

/** Positions are CSS pixels. */
interface Axis extends Period {
  left: number; width: number;
  ticks: { time: number; label: string }[];
}

/** One drawing of the timeline. */
interface Frame extends Axis {
  data: Timeline;
  view: View;
  /** For each pixel, its first column and the one past its last. */
  columns: [number, number][];
}

/** A series at one pixel. */
interface Digest { mean: number; min: number; max: number }

interface TipRow { label: string; value: string; color?: string }
interface Tip { title: string; rows: TipRow[]; note?: Words }

/** What a legend says of the rows or lanes that were left out. */
type OfferMore = (key: "rows" | "lanes", shown: number, leftOut: number) => Node[];

interface Panel {
  key: string; title: string; height: number;
  /** How far the keyboard's cursor moves down in it. */
  rowHeight?: number;
  legend: Node[];
  draw(pen: CanvasRenderingContext2D): void;
  /** `x` counts from the plot's left edge. */
  tip(x: number, y: number): Tip | null;
  /** The filter for what lies there. */
  pick?(x: number, y: number): string | undefined;
}
