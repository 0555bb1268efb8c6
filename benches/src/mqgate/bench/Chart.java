package mqgate.bench;

import java.util.List;
import java.util.Map;

/** The comparison as columns of bars. Each group has its own scale from zero, and each bar shows its value. */
final class Chart {
    private static final Map<Broker.Kind, String> COLOURS = Map.of(Broker.Kind.MQGATE, "#0b6bcb",
            Broker.Kind.GUIDED, "#063a70", Broker.Kind.CLASSIC, "#e69f00", Broker.Kind.ARTEMIS, "#98a2ad",
            Broker.Kind.RELAY, "#bfe0ff");
    private static final int MARGIN = 20;
    private static final int COLUMN = 300;
    private static final int BAR_MAX = 210;
    private static final int LINE = 17;
    private static final int TOP = 64;

    private final StringBuilder svg = new StringBuilder();

    private Chart() {
    }

    static String draw(List<Broker.Kind> brokers, Map<String, List<Compare.Row>> panels, String caption) {
        Chart chart = new Chart();
        int x = MARGIN;
        for (Broker.Kind broker : brokers) {
            chart.bar(x, MARGIN - 3, 13, broker);
            chart.text(x + 19, MARGIN + 8, "", broker.title);
            x += 50 + 7 * broker.title.length();
        }
        x = MARGIN;
        int bottom = 0;
        for (Map.Entry<String, List<Compare.Row>> panel : panels.entrySet()) {
            bottom = Math.max(bottom, chart.panel(x, panel.getKey(), panel.getValue()));
            x += COLUMN;
        }
        chart.text(MARGIN, bottom + LINE, "fill=\"#57606a\"", caption + " Each group has its own scale.");
        return """
                <svg xmlns="http://www.w3.org/2000/svg" width="%1$d" height="%2$d" viewBox="0 0 %1$d %2$d" role="img"
                 font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
                <title>Rates, CPU, latency, memory and time to ready of the brokers</title>
                <rect width="100%%" height="100%%" fill="#fff"/>
                %3$s</svg>
                """.formatted(x, bottom + LINE + MARGIN, chart.svg);
    }

    /** Gives its lower edge. */
    private int panel(int x, String title, List<Compare.Row> rows) {
        text(x, TOP, "font-size=\"14\" font-weight=\"bold\"", title);
        text(x, TOP + LINE, "fill=\"#57606a\"", rows.get(0).isMoreBetter() ? "More is better" : "Less is better");
        int y = TOP + LINE + 8;
        for (Compare.Row row : rows) {
            text(x, y + LINE, "font-weight=\"bold\"", row.title());
            y += LINE + 6;
            double scale = BAR_MAX / row.figures().values().stream().mapToDouble(Figures::max)
                    .reduce(Float.MIN_NORMAL, Math::max);
            for (Map.Entry<Broker.Kind, Figures> entry : row.figures().entrySet()) {
                Figures figures = entry.getValue();
                bar(x, y, Math.max(1, figures.median() * scale), entry.getKey());
                svg.append("<path d=\"M%.1f %.1fH%.1f\" stroke=\"#1f2328\"/>\n"
                        .formatted(x + figures.min() * scale, y + 6.5, x + figures.max() * scale));
                text(x + figures.max() * scale + 6, y + 11, "", Figures.format(figures.median()));
                y += LINE;
            }
            y += 4;
        }
        return y;
    }

    private void bar(double x, int y, double width, Broker.Kind broker) {
        svg.append("<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"13\" fill=\"%s\"/>\n"
                .formatted(x, y, width, COLOURS.get(broker)));
    }

    private void text(double x, int y, String attributes, String words) {
        svg.append("<text x=\"%.1f\" y=\"%d\" %s>%s</text>\n".formatted(x, y, attributes, words));
    }
}
