import { Chart } from "./Chart";
import type { TableState } from "./FigureView";
import { useView } from "./queries";

/** Kernel by engine, for the leading hosts. Nothing while no host has two kernels. */
export function ChangeMap({ table }: { table: (index: number) => TableState }) {
  const charts = useView({}, "changes").data?.charts ?? [];
  return charts.map((spec, index) => <Chart key={String(spec.host)} spec={spec} table={table(index)} />);
}
