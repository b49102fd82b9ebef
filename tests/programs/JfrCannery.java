import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import jdk.jfr.Recording;

/** Usage: JfrCannery FILE. Records itself in three chunks: computing, allocating and waiting for two kinds of lock. */
public class JfrCannery {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;

    static long boil(int rounds) {
        long heat = 1;
        for (int i = 0; i < rounds; i++)
            heat = heat * 6364136223846793005L + (heat >>> 29);
        return heat;
    }

    static void fill() {
        for (int i = 0; i < 4000; i++)
            sink = i % 2 == 0 ? new byte[2048] : new String[256][];
        sink = new long[1 << 20];
    }

    static void enter() {
        synchronized (MONITOR) {
            sink = null;
        }
    }

    static void acquire() {
        LOCK.lock();
        LOCK.unlock();
    }

    static Thread block(Runnable work, String name, Thread.State state) {
        Thread thread = new Thread(work, name);
        thread.start();
        while (thread.getState() != state)
            LockSupport.parkNanos(1_000_000);
        LockSupport.parkNanos(5_000_000);
        return thread;
    }

    static void shift() throws InterruptedException {
        sink = boil(60_000_000);
        fill();
        Thread first, second;
        LOCK.lock();
        synchronized (MONITOR) {
            first = block(() -> enter(), "sealer \u00e9\ud83e\udd6b", Thread.State.BLOCKED);
            second = block(() -> acquire(), "packer", Thread.State.WAITING);
        }
        LOCK.unlock();
        first.join();
        second.join();
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(5));
            for (String event : new String[] {"ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB", "JavaMonitorEnter", "ThreadPark"})
                recording.enable("jdk." + event).withStackTrace();
            for (int i = 1; i < args.length; i++)
                recording.enable(args[i]).withStackTrace();
            recording.start();
            shift();
            try (Recording other = new Recording()) { // its start and its end each begin a chunk
                other.start();
                shift();
            }
            shift();
            recording.dump(Path.of(args[0]));
        }
    }
}
