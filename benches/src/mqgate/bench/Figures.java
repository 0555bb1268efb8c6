package mqgate.bench;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Collection;
import java.util.function.ToDoubleFunction;

/** Repeated measurements of one quantity. They print as the median and the range. */
final class Figures {
    private final double[] sorted;

    private Figures(double[] sorted) {
        this.sorted = sorted;
    }

    static <T> Figures of(Collection<T> results, ToDoubleFunction<T> quantity) {
        return new Figures(results.stream().mapToDouble(quantity).sorted().toArray());
    }

    double median() {
        return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
    }

    double min() {
        return sorted[0];
    }

    double max() {
        return sorted[sorted.length - 1];
    }

    double over(Figures other) {
        return median() / other.median();
    }

    /** Three significant digits. A window shorter than the kernel's clock tick can leave nothing to divide by. */
    static String format(double value) {
        if (!Double.isFinite(value)) {
            return "-";
        }
        BigDecimal rounded = new BigDecimal(value).round(new MathContext(3)).stripTrailingZeros();
        return String.format("%,." + Math.max(0, rounded.scale()) + "f", rounded);
    }

    @Override
    public String toString() {
        return format(median()) + (sorted.length == 1 ? "" : " (" + format(min()) + "-" + format(max()) + ")");
    }
}
