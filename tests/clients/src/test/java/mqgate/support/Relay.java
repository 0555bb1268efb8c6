package mqgate.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** A loopback TCP relay that records what it passes on, and can cut, refuse, stall or swallow connections. */
public final class Relay implements Endpoint, AutoCloseable {
    private final ServerSocket listener = Ports.listen(0);
    private final int target;
    private final List<Socket> sockets = new ArrayList<>();
    private final List<Chunk> recording = new ArrayList<>();
    private final Set<Direction> stalled = EnumSet.noneOf(Direction.class);
    /** For each direction, the connections below this number are swallowed. */
    private final Map<Direction, Integer> swallowedBelow = new EnumMap<>(Direction.class);
    private Consumer<Chunk> edit = chunk -> { };
    private volatile Trap trap;
    private boolean records = true;
    private boolean refusing;
    private int connections;

    /** Which way bytes travel. */
    public enum Direction { TO_SERVER, TO_CLIENT }

    /** The bytes of one read. Connections are numbered from 0. */
    public record Chunk(int connection, Direction direction, byte[] bytes) {
    }

    private record Trap(String text, Direction stalls, CompletableFuture<Void> done) {
    }

    private Relay(int target) throws IOException {
        this.target = target;
    }

    public static Relay to(int port) throws IOException {
        Relay relay = new Relay(port);
        Threads.daemon(relay::acceptAll).start();
        return relay;
    }

    @Override
    public int port() {
        return listener.getLocalPort();
    }

    /** For more traffic than memory holds. */
    public synchronized Relay withoutRecording() {
        records = false;
        return this;
    }

    /** Closes the open connections and drops what a stall holds back. New connections are still taken. */
    public synchronized void cut() {
        sockets.forEach(Relay::discard);
        sockets.clear();
        notifyAll();
    }

    /** Cuts, and closes each new connection at once, until {@link #resume}. */
    public synchronized void refuse() {
        refusing = true;
        cut();
    }

    /** Holds back the bytes and the end of stream in these directions, or in both, until {@link #resume}. */
    public synchronized void stall(Direction... directions) {
        stalled.addAll(List.of(directions.length == 0 ? Direction.values() : directions));
    }

    /** Stalls that direction just before the text next goes to the server, even in the middle of a write. */
    public Future<Void> stallAt(String text, Direction direction) {
        Trap next = new Trap(text, direction, new CompletableFuture<>());
        trap = next;
        return next.done();
    }

    /** The open connections lose their bytes and their end of stream in these directions, or in both, until a cut. */
    public synchronized void swallow(Direction... directions) {
        for (Direction direction : directions.length == 0 ? Direction.values() : directions) {
            swallowedBelow.put(direction, connections);
        }
    }

    /** Acts once, just before passing on the chunk that makes up that many further bytes. It replaces any edit. */
    public synchronized Future<Void> after(long bytes, Direction direction, Runnable action) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        AtomicLong left = new AtomicLong(bytes);
        edit = chunk -> {
            if (!done.isDone() && chunk.direction() == direction && left.addAndGet(-chunk.bytes().length) <= 0) {
                action.run();
                done.complete(null);
            }
        };
        return done;
    }

    public synchronized void resume() {
        refusing = false;
        stalled.clear();
        notifyAll();
    }

    /** From now on, each chunk's bytes may be changed in place before they are passed on. */
    public synchronized void edit(Consumer<Chunk> change) {
        edit = change;
    }

    /** How many connections have reached the server. */
    public synchronized int connections() {
        return connections;
    }

    public synchronized List<Chunk> recording() {
        return List.copyOf(recording);
    }

    public byte[] bytes(int connection, Direction direction) {
        ByteArrayOutputStream stream = new ByteArrayOutputStream();
        recording().stream().filter(chunk -> chunk.connection() == connection && chunk.direction() == direction)
                .forEach(chunk -> stream.writeBytes(chunk.bytes()));
        return stream.toByteArray();
    }

    private void acceptAll() {
        try {
            while (true) {
                join(listener.accept());
            }
        } catch (IOException closed) {
            cut();
        }
    }

    private synchronized void join(Socket client) {
        if (refusing) {
            discard(client);
            return;
        }
        try {
            Socket server = new Socket(Ports.HOST, target);
            sockets.addAll(List.of(client, server));
            int connection = connections++;
            Threads.daemon(() -> pump(connection, Direction.TO_SERVER, client, server)).start();
            Threads.daemon(() -> pump(connection, Direction.TO_CLIENT, server, client)).start();
        } catch (IOException serverDown) {
            discard(client);
        }
    }

    private void pump(int connection, Direction direction, Socket from, Socket to) {
        byte[] buffer = new byte[32 * 1024];
        try (from; to) {
            to.setTcpNoDelay(true);
            while (true) {
                int count = readOrEnd(from, buffer);
                int length = Math.max(count, 0);
                Trap sprung = direction == Direction.TO_SERVER ? trap : null;
                int before = sprung == null ? -1 : new String(buffer, 0, length, ISO_8859_1).indexOf(sprung.text());
                if (before > 0) {
                    pass(new Chunk(connection, direction, Arrays.copyOf(buffer, before)), to);
                }
                if (before >= 0) {
                    trap = null;
                    stall(sprung.stalls());
                    sprung.done().complete(null);
                }
                byte[] rest = Arrays.copyOfRange(buffer, Math.max(before, 0), length);
                if (!pass(new Chunk(connection, direction, rest), to)) {
                    return;
                }
            }
        } catch (IOException | InterruptedException ended) {
            // Both sockets are closed by now, which tells each side.
        }
    }

    /** An empty chunk is the end of the stream. False if the connection is over. */
    private boolean pass(Chunk chunk, Socket to) throws IOException, InterruptedException {
        boolean isEnd = chunk.bytes().length == 0;
        synchronized (this) {
            while (stalled.contains(chunk.direction()) && !to.isClosed()) {
                wait();
            }
            if (chunk.connection() < swallowedBelow.getOrDefault(chunk.direction(), 0)) {
                if (!isEnd) {
                    return true;
                }
                while (!to.isClosed()) {
                    wait();
                }
            }
            if (isEnd || to.isClosed()) {
                return false;
            }
            edit.accept(chunk);
            if (records) {
                recording.add(chunk);
            }
        }
        to.getOutputStream().write(chunk.bytes());
        return true;
    }

    /** A reset counts as the end of the stream, so that a stall hides it too. */
    private static int readOrEnd(Socket from, byte[] buffer) {
        try {
            return from.getInputStream().read(buffer);
        } catch (IOException reset) {
            return -1;
        }
    }

    private static void discard(Closeable socket) {
        try {
            socket.close();
        } catch (IOException broken) {
            // It is of no further use either way.
        }
    }

    @Override
    public void close() {
        discard(listener);
        refuse();
    }
}
