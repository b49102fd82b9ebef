import java.nio.file.Path;
import java.time.Duration;
import java.util.Random;
import jdk.jfr.Recording;

/** Usage: Depot FILE MEGABYTES. Records allocations on 512 call paths until the file has about that size. */
public class Depot {
    /** With TLABs of 2 KiB, about what it takes to fill one megabyte of the recording. */
    static final int PARCELS_PER_MEGABYTE = 360_000;
    static volatile Object sink;

    static void left(int route, int depth) { pass(route, depth); }

    static void right(int route, int depth) { pass(route, depth); }

    static void pass(int route, int depth) {
        if (depth == 0)
            sink = route % 3 == 0 ? new long[60] : new byte[480];
        else if (route % 2 == 0)
            left(route / 2, depth - 1);
        else
            right(route / 2, depth - 1);
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
            recording.enable("jdk.ObjectAllocationInNewTLAB").withStackTrace();
            recording.start();
            Random random = new Random(1);
            for (long i = Long.parseLong(args[1]) * PARCELS_PER_MEGABYTE; i > 0; i--)
                pass(random.nextInt(1 << 20), 9);
            recording.dump(Path.of(args[0]));
        }
    }
}
