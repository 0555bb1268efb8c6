package mqgate.bench;

/** A bound for a figure, and how it is written. */
record Target(boolean isFloor, double bound, String text) {
    static Target atLeast(double ratio) {
        return new Target(true, ratio, "at least " + Figures.format(ratio) + "x");
    }

    static Target atMost(double ratio) {
        return new Target(false, ratio, "at most " + Figures.format(ratio) + "x");
    }

    static Target atMostOneIn(int parts) {
        return new Target(false, 1.0 / parts, "at most 1/" + parts);
    }

    /** The ratio, written as the bound is. */
    String show(double ratio) {
        if (!Double.isFinite(ratio) || ratio == 0) {
            return "-";
        }
        return text.contains("1/") && ratio < 1 ? "1/" + Figures.format(1 / ratio) : Figures.format(ratio) + "x";
    }

    String verdict(double value) {
        if (!Double.isFinite(value) || value == 0) {
            return text + ": too short to tell";
        }
        return text + ((isFloor ? value >= bound : value <= bound) ? ": met" : ": **missed**");
    }
}
