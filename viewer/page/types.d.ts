// What the server sends (docs/viewer.md), and what the page's parts hand each other.

/** Null is unknown. */
type Figure = number | null;

interface Series {
  scope: string; id: number; uid: number; parent: number; name: string;
  metric: string; unit: string;
  /** The column of its first value. */
  first: number;
  mean: Figure[]; min?: Figure[]; max?: Figure[];
}

/** One span, or several merged. The step and the name are the longest one's. */
type Span = [start: number, end: number, busy: number, longest: number, count: number, step: Figure, name: string];

interface Lane {
  kind: "steps" | "spans" | "marks";
  name: string; pid: number; tid: number; device: Figure; depth: number;
  spans: Span[];
}

interface Lanes { lanes: Lane[]; spans: number; spans_left_out: number; lanes_left_out: number }

interface Timeline extends Lanes {
  live?: boolean; cost_s?: number; losses?: string | null;
  first_s: number; last_s: number; from_s: number; to_s: number;
  samples: number; edges_s: number[];
  series: Series[]; rows: Series[]; rows_left_out: number;
  /** In a file, what criticality gives for the whole run. */
  longest?: Lanes;
}

interface Finding { headline: string; advice: string }
interface OperatorRow { name: string; cpu_s: Figure; run_percent?: Figure; queued_percent?: Figure }
interface RegionRow { name: string; count: number; wall_s: Figure; max_s: Figure }
interface ProcessRow { name: string; pid: Figure; cpu_s: Figure; peak_rss_bytes: Figure }

/** The part of a summary that can also be estimated from columns. */
interface Totals {
  is_estimate?: boolean;
  wall_s: Figure;
  cpu: { total_s: Figure; wait_s: Figure };
  memory: { peak_bytes: Figure };
  operators: OperatorRow[];
  limits?: { cpus: Figure; memory_bytes: Figure };
  system?: { cpu_percent: Figure; peak_memory_bytes: Figure };
  gpu?: { utilization_percent: Figure; peak_bytes: Figure } | null;
  io?: { read_bytes: Figure; write_bytes: Figure };
  processes?: ProcessRow[];
  regions?: RegionRow[];
  step_totals?: { count: number; p50_s: Figure } | null;
  verdict?: string;
  findings?: Finding[];
}

interface Summary extends Totals {
  mode: string; host: string; rank: Figure; command: string[] | null; start_unix_ns: string;
  complete: boolean; exit_code: Figure; signal: Figure;
  losses: Record<string, Figure>;
  events: { recorded: Figure; dropped: Figure } | null;
  notes: string[];
}

interface Run { name: string; host: string | null; rank: Figure; error: string | null }

interface ClusterReport {
  verdict: string;
  problems: { text: string }[];
  ranks: { rank: number; host: string | null }[];
  slow_ranks: { rank: number; text: string }[];
  regions: {
    name: string; elapsed_s: Figure; parallel_efficiency: Figure; communication_efficiency: Figure;
    load_balance: Figure; load_balance_in: Figure; load_balance_out: Figure;
  }[];
  matrix: { from: number; to: number; bytes: number; bytes_per_s: Figure }[];
}

type RankFigure = "communication" | "cpu" | "wait";
/** It has a pid if it shares its recording with other ranks. */
type RankRow = { rank: number; run: Figure; pid: Figure } & Record<RankFigure, Figure[] | null>;

interface Job {
  report: ClusterReport;
  map: { columns: number; column_s: number; ranks: RankRow[] };
}

/** Seconds from the run's start. */
interface Period { from: number; to: number }

/** What the URL holds. With no period and no tail, it is the whole run. */
interface View {
  run: number;
  period: Period | null;
  /** The length of a window that keeps up with a live run, or 0. */
  tail: number;
  filter: string; heat: string; ranks: string; spans: string; rows: number; lanes: number; theme: string;
}

interface Source {
  isFile: boolean;
  runs(): Promise<Run[]>;
  job(): Promise<Job | { error: string } | null>;
  summary(run: number): Promise<Summary | null>;
  totals(run: number, period: Period): Promise<Totals | null>;
  timeline(view: View, width: number): Promise<Timeline>;
}

/** What gestures may see and do. */
interface Steering {
  view(): View;
  /** The window on the screen. */
  period(): Period;
  change(changes: Partial<View>, isStep?: boolean): void;
  show(period: Period, isStep?: boolean): void;
  toggleFollowing(): void;
  /** Opens the rank or recording that is so many further on. */
  turn(places: number): void;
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
interface Tip { title: string; rows: TipRow[] }

/** What a legend says of the rows or lanes that were left out. */
type OfferMore = (key: "rows" | "lanes", leftOut: number) => Node[];

interface Panel {
  key: string; title: string; height: number;
  /** How far the keyboard's cursor moves down in it. */
  rowHeight?: number;
  legend: Node[];
  draw(pen: CanvasRenderingContext2D): void;
  /** `x` counts from the plot's left edge. */
  tip(x: number, y: number): Tip | null;
}
