// Parameters of the kinds that Rust has. It prints lines as values.h describes them.

fn hidden<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Get,
    Put,
}

pub struct Request {
    method: Method,
    path: String,
    range: (u32, u64),
    parent: Option<Box<Request>>,
}

#[inline(never)]
fn scalars(_nothing: (), small: i8, ratio: f64, yes: bool, method: Method, mut size: usize) -> i32 {
    size += 1;
    hidden((small, ratio, yes, method, size));
    hidden(small as i32 - 1)
}

#[inline(never)]
fn slices(text: &str, numbers: &[u16], limit: Option<u32>) -> Option<u64> {
    hidden((text, numbers));
    hidden(limit).map(u64::from)
}

#[inline(never)]
fn serve(request: &Request, owned: String, last: u8) -> Vec<u8> {
    hidden((request, &owned));
    hidden((request.method, &request.path, request.range, &request.parent));
    vec![last]
}

fn main() {
    for i in 0..hidden(2u8) {
        let method = if i == 0 { Method::Get } else { Method::Put };
        println!("values::scalars small {}", -(i as i8));
        println!("values::scalars yes {}", i == 1);
        println!("values::scalars method {:?}", method);
        println!("values::scalars size {}", 100 + i);
        println!("values::scalars arg3 {}", 100 + i);
        let result = scalars((), hidden(-(i as i8)), hidden(0.5), hidden(i == 1), hidden(method), hidden(100 + i as usize));
        println!("values::scalars retval {}", result);

        let variant = if i == 0 { "None" } else { "Some" };
        println!("values::slices str(text) {}", &"cut here"[..3 + 5 * i as usize]);
        println!("values::slices numbers.length {}", 1 + i);
        println!("values::slices numbers[1] {}", if i == 0 { "(unreadable)" } else { "8" });
        println!("values::slices limit {}", variant);
        println!("values::slices retval {}", variant);
        let limit = hidden(if i == 0 { None } else { Some(4) });
        hidden(slices(hidden(&"cut here"[..3 + 5 * i as usize]), hidden(&[7, 8][..1 + i as usize]), limit));

        let leaf = |parent| Request { method, path: format!("/{}", i), range: (1, 20 + i as u64), parent };
        let request = leaf(if i == 0 { None } else { Some(Box::new(leaf(None))) });
        println!("values::serve request.method {:?}", method);
        println!("values::serve str(request.path) /{}", i);
        println!("values::serve request.range.1 {}", 20 + i);
        println!("values::serve request.parent {}", variant);
        println!("values::serve str(owned) own{}", i);
        println!("values::serve last {}", 30 + i);
        hidden(&serve(&request, format!("own{}", i), hidden(30 + i)));
    }
}
