package mqgate.channels;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import mqgate.support.Await;
import mqgate.support.Ports;
import mqgate.support.Threads;

/** A relay that reads a message channel's segments, and halts at a chosen one until the test breaks the link. */
final class Tripwire implements AutoCloseable {
    private static final int TERMS_TYPE = 0x01;
    private static final int RESYNC_TYPE = 0x02;
    private static final int MESSAGE_TYPE = 0x04;
    private static final int STATUS_TYPE = 0x05;
    private static final int CONFIRM = 0x01;
    private static final int FIRST = 0x10;
    private static final int LAST = 0x20;

    /** What a segment is to its channel. */
    enum Part { TERMS, TERMS_ANSWER, RESYNC, RESYNC_ANSWER, FIRST_MESSAGE, INNER_PIECE, LAST_MESSAGE, CONFIRMATION }

    /** A segment, and how many halves of it pass before the link breaks. */
    record Step(Part part, int halves) {
        boolean isInHandshake() {
            return part.compareTo(Part.FIRST_MESSAGE) < 0;
        }
    }

    static final Step CONFIRMATION_LOST = new Step(Part.CONFIRMATION, 0);
    static final Step LAST_MESSAGE_LOST = new Step(Part.LAST_MESSAGE, 0);
    static final List<Step> EVERY_STEP = List.of(new Step(Part.TERMS, 0), new Step(Part.TERMS_ANSWER, 0),
            new Step(Part.RESYNC, 0), new Step(Part.RESYNC_ANSWER, 0), new Step(Part.RESYNC_ANSWER, 2),
            new Step(Part.FIRST_MESSAGE, 0), new Step(Part.INNER_PIECE, 1), LAST_MESSAGE_LOST,
            new Step(Part.LAST_MESSAGE, 2), CONFIRMATION_LOST, new Step(Part.CONFIRMATION, 2));

    private final ServerSocket listener = Ports.listen(0);
    private final int target;
    private Step armed;
    private CompletableFuture<Halt> halt;
    private volatile UnaryOperator<byte[]> termsEditor = UnaryOperator.identity();

    /** A connection that waits at its step. */
    record Halt(Step step, byte[] segment, Socket from, Socket to) {
        /** Lets the step's part of the segment through. */
        void pass() throws IOException {
            to.getOutputStream().write(segment, 0, segment.length * step.halves() / 2);
        }

        void cut() throws IOException {
            from.close();
            to.close();
        }
    }

    /** What one connection has carried so far. */
    private static final class Progress {
        volatile boolean hasSentMessages;
        volatile boolean isInBatch;
    }

    Tripwire(int target) throws IOException {
        this.target = target;
        Threads.inBackground(this::acceptAll);
    }

    int port() {
        return listener.getLocalPort();
    }

    synchronized void arm(Step step) {
        armed = step;
        halt = new CompletableFuture<>();
    }

    Halt awaitHalt() {
        return Await.result(halt);
    }

    /** Changes the terms that pass in either direction. */
    void editTerms(UnaryOperator<byte[]> editor) {
        termsEditor = editor;
    }

    private Void acceptAll() throws IOException {
        while (true) {
            Socket sender = listener.accept();
            try {
                Socket receiver = new Socket(Ports.HOST, target);
                Progress progress = new Progress();
                Threads.inBackground(() -> pump(sender, receiver, true, progress));
                Threads.inBackground(() -> pump(receiver, sender, false, progress));
            } catch (IOException receiverDown) {
                sender.close();
            }
        }
    }

    private Void pump(Socket from, Socket to, boolean isFromSender, Progress progress) throws IOException {
        try {
            to.setTcpNoDelay(true);
            DataInputStream input = new DataInputStream(from.getInputStream());
            while (true) {
                int eyecatcher = input.readInt();
                int length = input.readInt();
                byte[] segment = ByteBuffer.allocate(length).putInt(eyecatcher).putInt(length).array();
                input.readFully(segment, 8, length - 8);
                if (halts(partsOf(segment, isFromSender, progress), segment, from, to)) {
                    return null;
                }
                to.getOutputStream().write(segment[9] == TERMS_TYPE ? termsEditor.apply(segment) : segment);
            }
        } catch (IOException ended) {
            // The other side is told only if this one was not closed by the test.
            if (!from.isClosed()) {
                from.close();
                to.close();
            }
            return null;
        }
    }

    private synchronized boolean halts(List<Part> parts, byte[] segment, Socket from, Socket to) {
        if (armed == null || !parts.contains(armed.part())) {
            return false;
        }
        halt.complete(new Halt(armed, segment, from, to));
        armed = null;
        return true;
    }

    private static List<Part> partsOf(byte[] segment, boolean isFromSender, Progress progress) {
        int flags = segment[10];
        if (segment[9] == MESSAGE_TYPE) {
            boolean isFirst = !progress.isInBatch;
            progress.hasSentMessages = true;
            progress.isInBatch = (flags & CONFIRM) == 0;
            if (!progress.isInBatch) {
                return isFirst ? List.of(Part.FIRST_MESSAGE, Part.LAST_MESSAGE) : List.of(Part.LAST_MESSAGE);
            }
            return isFirst ? List.of(Part.FIRST_MESSAGE)
                    : (flags & (FIRST | LAST)) == 0 ? List.of(Part.INNER_PIECE) : List.of();
        }
        return switch (segment[9]) {
            case TERMS_TYPE -> List.of(isFromSender ? Part.TERMS : Part.TERMS_ANSWER);
            case RESYNC_TYPE -> List.of(Part.RESYNC);
            case STATUS_TYPE -> List.of(progress.hasSentMessages ? Part.CONFIRMATION : Part.RESYNC_ANSWER);
            default -> List.of();
        };
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
