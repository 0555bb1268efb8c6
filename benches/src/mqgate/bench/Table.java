package mqgate.bench;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Prints Markdown tables. A list among the cells stands for its elements. */
final class Table {
    private Table() {
    }

    static void start(String title, Object... columns) {
        System.out.printf("%n### %s%n%n", title);
        row(columns);
        System.out.println("| --- ".repeat((int) flatten(columns).count()) + "|");
    }

    static void row(Object... cells) {
        System.out.println(flatten(cells).map(cell -> cell instanceof Double value ? Figures.format(value) : "" + cell)
                .collect(Collectors.joining(" | ", "| ", " |")));
    }

    static void note(String format, Object... values) {
        System.out.printf("%n%s%n", format.formatted(values));
    }

    private static Stream<?> flatten(Object[] cells) {
        return Stream.of(cells).flatMap(cell -> cell instanceof List<?> list ? list.stream() : Stream.of(cell));
    }
}
