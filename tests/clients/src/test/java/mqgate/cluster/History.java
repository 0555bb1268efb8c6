package mqgate.cluster;

import java.util.List;

/**
 * What the applications of a run did and saw. Times are of one clock.
 *
 * <p>Each consumer's transaction also puts its own id on a queue. Those that were found there at the end are the
 * {@code witnesses}: they tell what became of an interrupted commit, which could otherwise hide a loss or a repeat.
 */
record History(List<Sending> sendings, List<Taking> takings, List<String> witnesses) {
    /** As the application knows it. Any exception from a commit makes it unknown. */
    enum Outcome { COMMITTED, ROLLED_BACK, UNKNOWN }

    /** A message. One producer sends all of a unit, with rising numbers, and never sends one again. */
    record Item(String unit, int number) {
        static Item parse(String text) {
            String[] words = text.split(" ");
            return new Item(words[0], Integer.parseInt(words[1]));
        }

        @Override
        public String toString() {
            return unit + " " + number;
        }
    }

    /** A producer's transaction. */
    record Sending(List<Item> items, Outcome outcome) {
    }

    /** The time is just after the message came. */
    record Receipt(Item item, long time, boolean isRedelivered) {
    }

    /** A consumer's transaction. The time is just before it was asked to end. */
    record Taking(String id, List<Receipt> receipts, long endTime, Outcome outcome) {
    }
}
