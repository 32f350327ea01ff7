package dev.ratelimit.budget;

/** A piece of a budget's knowledge that instances can exchange whole. The newest version wins. */
public abstract class Part {

    /** Reads or writes named values, so that a part lists its state once for both directions. */
    public interface Fields {
        double number(String name, double value);

        /** Like {@link #number}, for a point on this instance's clock. */
        double time(String name, double value);

        default boolean flag(String name, boolean value) {
            return number(name, value ? 1 : 0) != 0;
        }
    }

    private final String key;
    double version = Double.NEGATIVE_INFINITY;
    private boolean unpublished;

    Part(String key) {
        this.key = key;
    }

    public final String key() {
        return key;
    }

    /** The time that this knowledge dates from. */
    public final double version() {
        return version;
    }

    public final boolean unpublished() {
        return unpublished;
    }

    public final void unpublished(boolean value) {
        unpublished = value;
    }

    final void changed(double at) {
        version = Math.max(version, at);
        unpublished = true;
    }

    /** Writes this part's state to the fields, or takes it from them. */
    public void exchange(Fields fields) {
        version = fields.time("version", version);
    }
}
