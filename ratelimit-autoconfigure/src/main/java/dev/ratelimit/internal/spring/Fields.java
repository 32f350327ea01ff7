package dev.ratelimit.internal.spring;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/** Reaches the private fields that Spring's clients offer no other way to. What cannot be read is absent. */
public final class Fields {

    private static final ClassValue<Map<String, Optional<Field>>> KNOWN = new ClassValue<>() {
        @Override
        protected Map<String, Optional<Field>> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    /** More filters or interceptors than any client has; it ends the walk through a chain that loops. */
    private static final int LONGEST_CHAIN = 64;

    private Fields() {}

    public static @Nullable Object read(@Nullable Object target, String name) {
        return read(target, name, type -> ReflectionUtils.findField(type, name));
    }

    /** False if there is no such field. */
    public static boolean write(Object target, String name, @Nullable Object value) {
        Field field = ReflectionUtils.findField(target.getClass(), name);
        if (field == null || !field.trySetAccessible()) {
            return false;
        }
        ReflectionUtils.setField(field, target, value);
        return true;
    }

    /** The one field of this type. Of several, none is guessed at. */
    public static @Nullable Object read(Object target, Class<?> fieldType) {
        return read(target, fieldType.getName(), type -> {
            List<Field> fields = Arrays.stream(type.getDeclaredFields())
                    .filter(field -> field.getType() == fieldType)
                    .toList();
            return fields.size() == 1 ? fields.getFirst() : null;
        });
    }

    /** The last link of a chain of filters. */
    public static Object last(Object first, Class<?> linkType) {
        Object last = first;
        for (int i = 0; i < LONGEST_CHAIN; i++) {
            Object next = read(last, linkType);
            if (next == null) {
                break;
            }
            last = next;
        }
        return last;
    }

    private static @Nullable Object read(
            @Nullable Object target, String key, Function<Class<?>, @Nullable Field> find) {
        if (target == null) {
            return null;
        }
        Map<String, Optional<Field>> known = KNOWN.get(target.getClass());
        Optional<Field> field = known.get(key);
        if (field == null) {
            field = Optional.ofNullable(find.apply(target.getClass())).filter(Field::trySetAccessible);
            known.put(key, field);
        }
        return field.isEmpty() ? null : ReflectionUtils.getField(field.get(), target);
    }
}
