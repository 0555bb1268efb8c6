package mqgate.bench;

import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;
import mqgate.support.Await;

/** Makes numbered, incompressible bodies, and checks that each comes back once. */
final class Tally {
    static final int KIB = 1024;

    private final byte[] noise;
    private final int copies;
    private final AtomicLong sent = new AtomicLong();
    private final LongAdder received = new LongAdder();
    /** Of hashes of the numbers, so that a repeat cannot make up for a loss. */
    private final LongAdder balance = new LongAdder();
    private final AtomicReference<Throwable> failure = new AtomicReference<>();

    Tally(int size) {
        this(size, 1);
    }

    /** For a topic, whose messages each come back once for each subscriber. */
    Tally(int size, int copies) {
        this.copies = copies;
        noise = new byte[size];
        new Random(0).nextBytes(noise);
    }

    byte[] nextBody() {
        long number = sent.incrementAndGet();
        balance.add(copies * hash(number));
        return ByteBuffer.wrap(noise.clone()).putLong(number).array();
    }

    BytesMessage next(Session session) throws JMSException {
        return message(session, nextBody());
    }

    static BytesMessage message(Session session, byte[] body) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        return message;
    }

    static byte[] body(Message message) throws JMSException {
        BytesMessage bytes = (BytesMessage) message;
        byte[] body = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(body);
        return body;
    }

    void receive(Message message) throws JMSException {
        receive(body(message));
    }

    void receive(byte[] body) {
        if (body.length != noise.length) {
            fail(new AssertionError("a body of " + body.length + " bytes came"));
            return;
        }
        balance.add(-hash(ByteBuffer.wrap(body).getLong()));
        received.increment();
    }

    /** For the clients' threads, which would swallow an exception. */
    void fail(Throwable cause) {
        failure.compareAndSet(null, cause);
    }

    long sent() {
        return sent.get();
    }

    long received() {
        return received.sum();
    }

    /** Returns within a millisecond of the last arrival, and fails if they stop. */
    void awaitAll() throws InterruptedException {
        long lastCount = -1;
        long lastArrival = 0;
        for (long count = received(); count < copies * sent() && failure.get() == null; count = received()) {
            if (count != lastCount) {
                lastCount = count;
                lastArrival = System.nanoTime();
            } else if (System.nanoTime() - lastArrival > Await.DEADLINE.toNanos()) {
                break;
            }
            Thread.sleep(1);
        }
        check();
    }

    void check() {
        if (failure.get() != null) {
            throw new AssertionError("a client failed", failure.get());
        }
        if (received() != copies * sent() || balance.sum() != 0) {
            throw new AssertionError("sent " + sent() + " and received " + received() + ", or not the same ones");
        }
    }

    private static long hash(long number) {
        long mixed = number * 0x9E3779B97F4A7C15L;
        return (mixed ^ mixed >>> 29) * mixed;
    }
}
