import { Chart } from "./Chart";
import { useView } from "./queries";

/** Kernel by engine, for the leading hosts. Nothing while no host has two kernels. */
export function ChangeMap() {
  const charts = useView({}, "changes").data?.charts ?? [];
  return charts.map((spec) => <Chart key={String(spec.host)} spec={spec} />);
}
